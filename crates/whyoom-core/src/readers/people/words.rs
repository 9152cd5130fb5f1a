//! The words that people use for each idea, in English, Chinese, Japanese and Korean.
//!
//! Spellings are parted by `|`. One that ends in `*` is a stem, and the longest spelling at a place wins.

use std::sync::LazyLock;

use crate::engine::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    // Grammar.
    Not,
    But,
    Guess,
    Wish,
    /// It opens a question that takes its subject for granted.
    Why,
    /// Another machine than the one that fails.
    Elsewhere,
    Works,
    /// It only looks like one of the others.
    Noise,

    // Things.
    Memory,
    Vram,
    Ram,
    SharedMemory,
    Swap,
    Disk,
    Gpu,
    Cpu,
    /// A machine whose one size is its RAM.
    Board,
    Laptop,
    Model,
    /// A model that takes its whole input in one step.
    Encoder,
    Process,
    Context,
    KvCache,
    Input,
    Request,
    Turns,
    Batch,
    Image,
    Logits,
    Share,
    Ranks,
    Layers,
    CarveOut,
    Gtt,
    PageCache,
    Probe,
    Limit,
    Ceiling,
    Quantised,
    Engine(Engine),

    // Events.
    OutOfMemory,
    Lack,
    Killed,
    Frozen,
    Slow,
    Crash,
    Fail,
    DisplayLost,
    Leak,
    Grow,
    Release,
    Kept,
    Unload,
    Load,
    Run,
    Compile,
    Train,
    Lora,
    Suspend,
    Update,
    Use,
    Need,
    Detect,
    Fit,
    Offload,
    Spill,
    OnCpu,
    Preempt,

    // Qualities.
    Steadily,
    Later,
    Long,
    Much,
    Full,
    Free,
    Enough,
    Idle,
    Only,
    OneGpu,
    FirstGpu,
    OtherGpus,
    Uneven,
    OtherModel,
    /// It counts or sets apart the thing that follows.
    Another,
    Partly,
    LargerModels,
    SmallerModels,
    AnyModel,
    Each,
    Total,
}

use Word::*;

const SPELLINGS: &[(Word, &str)] = &[
    (
        Not,
        "not|no|never|neither|nor|without|none|nothing|don't|dont|doesn't|doesnt|didn't|didnt|isn't|isnt|wasn't|aren't|won't|wont|can't|cant|cannot|couldn't|hasn't|haven't|unable|hardly|barely|scarcely|fails to|failed to|refuses to|stops|stopped|quits|no longer|ruled out|不|没|沒|未|无法|無法|并非|不会|不能|没有|沒有|没法|dosnt|dosn't|wouldn't|impossible to|does nothing",
    ),
    (
        But,
        "but|however|yet|though|although|whereas|except|despite|但|可是|不过|却|然而|結果|结果",
    ),
    (
        Guess,
        "maybe|perhaps|possibly|probably|presumably|might|may be|could be|could it|could this|i think|i guess|i suspect|i suppose|i assume|i believe|i wonder|i doubt|my guess|my assumption|my theory|suspect*|wondering|not sure if|not sure whether|no idea if|don't know if|don't know whether|whether|if you|in theory|可能|也许|或许|大概是|估计是|怀疑|猜|是不是|会不会|是否|不知道是|难道|かもしれ",
    ),
    (
        Wish,
        "should|shouldn't|ought|expect*|would like|would be|i'd like|it'd be|hope|hoping|to avoid|to prevent|in case|supposed to|希望|应该|按理|理论上|避免|防止",
    ),
    (
        Why,
        "why|how come|normal|intended|what causes|what is the cause|为什么|为啥|为何|為什麼|怎么|正常吗|什么原因|なぜ",
    ),
    (
        Elsewhere,
        "other machine*|another machine|other pc|another pc|other computer|another computer|other server|another server|other box|another box|other laptop|other system|another system|other rig|different machine|old machine|old pc|old laptop|old card|old gpu|old one|previous machine|previous card|previous gpu|used to have|used to own|friend*|colleague*|coworker*|co-worker*|someone else|writing this|typing this|posting this|posting from|sent from|ssh in from|ssh from|connect from|connecting from|thinking of buying|plan to buy|planning to buy|going to buy|at work|另一台|另外一台|其他机器|别的机器|别的电脑|其他电脑|同事|朋友|打算买|准备买",
    ),
    (
        Works,
        "works|worked|work fine|working fine|runs fine|ran fine|run fine|runs well|ran well|runs ok|is fine|are fine|was fine|is ok|is okay|loads fine|loads ok|no problem*|no trouble|no issue*|without problem*|without any problem*|without trouble|without issue*|succeeds|没问题|没毛病|没事|一切正常|能跑|可以跑|能正常|正常运行|可以正常|都正常|也正常|是正常的",
    ),
    (
        Noise,
        "![image]|[image]|alt=\"image\"|docker image*|container image*|the image tag|official image*|not only|no matter|no idea|not sure|search*|load balanc*|cpu load|gpu load|under load|out of the box|memory.go|memory bandwidth|model card|sd card|不管|不论|不知道|不仅|不同|不错|不少|不久|差不多|能不能|有没有|可不可以|要不要|对不对|行不行|镜像|卡顿|slow tokenizer|slowly but|shared library|pre-train*|pretrain*|預訓練|预训练|fine-tuned|finetuned|fine tuned|-sft|_sft|微调后|微调过|微调好|训练好|训练后|oomkilled=false|oomkilled: false|killed entity|kill -9|--cpu|cpu image|image:|rule out|to rule out|oomkilled = false|health check returns|embedded",
    ),
    (
        Memory,
        "memory|mem|memories|unified memory|メモリ|메모리|统一内存",
    ),
    (
        Vram,
        "vram|v-ram|gpu memory|gpu mem|gpu ram|gpu's memory|gpus' memory|gpu-memory|video memory|video ram|graphics memory|cuda memory|device memory|dedicated|hbm|显存|顯存|gpu内存|gpu 内存|显卡内存|gpuメモリ",
    ),
    (
        Ram,
        "ram|dram|rss|system memory|host memory|cpu memory|cpu ram|main memory|physical memory|ddr*|lpddr*|内存|內存|記憶體|运存",
    ),
    (
        SharedMemory,
        "shared gpu memory|shared memory|shared vram|shared ram|sysmem fallback|共享显存|共享内存|共享gpu内存",
    ),
    (
        Swap,
        "swap*|paging|pagefile|page file|virtual memory|虚拟内存|交换",
    ),
    (Disk, "disk|ssd|nvme|storage|hdd|硬盘|磁盘"),
    (
        Gpu,
        "gpu|gpus|gpu's|card|cards|graphics card*|video card*|egpu|dgpu|cuda|显卡|顯卡|卡",
    ),
    (Cpu, "cpu|cpus|processor*|处理器"),
    (
        Board,
        "mac|macs|macbook*|imac|mac mini|mac studio|jetson*|orin|xavier|strix*|ryzen ai*|spark|raspberry*|rpi*|phone|evo-x2|framework desktop",
    ),
    (Laptop, "laptop*|notebook gpu|mobile|max-q|笔记本"),
    (
        Model,
        "model|models|weights|checkpoint|gguf|模型|权重|モデル|모델",
    ),
    (
        Context,
        "context*|ctx*|n_ctx|num_ctx|max_model_len|max-model-len|max_model_length|max_seq_len|session_len|session-len|contextsize|sequence length|max length|上下文|コンテキスト",
    ),
    (
        KvCache,
        "kv cache*|kv-cache|kv_cache|kvcache|kv store|kv缓存|kv 缓存",
    ),
    (
        Input,
        "prompt*|input*|text|texts|document*|query|queries|sequence*|token|tokens|audio|输入|文本|文档|长度|问题一|音频",
    ),
    (
        Request,
        "request*|inference|infer|generat*|chat|chatting|prompt*|question*|message*|call|calls|calling|query|queries|answer*|respon*|predict*|prefill|forward|推理|请求|调用|提问|生成|回答|对话|问答|推論",
    ),
    (
        Turns,
        "turns|rounds|multi-turn|conversation*|chat history|多轮|几轮|轮对话|历史对话|几个问题|多次对话|连续对话|聊几轮|聊多",
    ),
    (
        Batch,
        "batch*|concurren*|parallel requests|simultaneous*|at the same time|high load|heavy load|traffic|qps|stress test*|benchmark*|并发|批量|压测|批次|batch",
    ),
    (
        Image,
        "image|images|picture*|photo*|video|videos|frames|resolution*|pixels|max_pixels|vision|multimodal|multi-modal|ocr|jpg|jpeg|pdf|pdfs|图片|张图|多图|图像|视频|分辨率|多模态|画像",
    ),
    (
        Logits,
        "logprob*|prompt_logprobs|logits|beam*|num_beams|perplexity|best_of",
    ),
    (
        Share,
        "gpu_memory_utilization|gpu-memory-utilization|gpu memory utilization|gpu_mem_util*|mem-fraction*|mem_fraction*|cache_max_entry_count|cache-max-entry-count|free_gpu_memory_fraction|kv_cache_free_gpu_mem*|cuda-memory-fraction|显存利用率|显存比例|gpu_memory_utili*|gpu-mem-util*|gpu utilization*|缓存比例",
    ),
    (
        Ranks,
        "tp|tp_size|tp-size|tensor parallel*|tensor_parallel*|tensor-parallel*|张量并行",
    ),
    (Layers, "layer|layers|层|層"),
    (
        CarveOut,
        "bios|uefi|uma|carve*|frame buffer|framebuffer|variable graphics memory|vgm|adrenalin|vram is set|set to use|专用显存|分配给核显",
    ),
    (
        Gtt,
        "gtt|gttsize|amdgpu.gtt*|ttm|ttm.pages*|amdttm*|pages_limit",
    ),
    (
        PageCache,
        "page cache*|pagecache|buff/cache|buffer cache|file cache|filesystem cache|disk cache|drop_caches|drop caches|dropping caches|cached memory|zfs|arc cache|memfree|memavailable|页缓存|file-backed|inactive_file|buff",
    ),
    (
        Probe,
        "probes|liveness*|liveliness|readiness*|healthcheck*|health check*|startupprobe|探针|健康检查|probe failed|probe fails|startup probe*",
    ),
    (Limit, "limit|limits|limited to|cgroup*|限制"),
    (Quantised, "quantiz*|quantis*|quant|quants|量化"),
    (
        OutOfMemory,
        "oom|ooms|oomed|oom'd|out of memory|out-of-memory|outofmemory*|out of mem|out of cuda memory|memory \
            error*|memoryerror|memory issue*|memory problem*|allocation error*|allocation \
            fail*|爆显存|爆顯存|爆内存|炸显存|メモリ不足|메모리 부족|资源不足|insufficient system resources|not enough resources|out of ram",
    ),
    (
        Lack,
        "not enough|insufficient|isn't enough|wasn't enough|lack of|short of|out of|run out|runs out|ran out|running out|exhaust*|exceed*|overflow*|blew up|blows up|blow up|explod*|too small|too big|too large|不足|不够|不夠|溢出|爆|耗尽|超出|放不下|装不下|顶不住|炸了|足りな|부족|too little|low on|超了|就超|超过上限|超限|撑爆|吃不消|모자|초과",
    ),
    (
        Killed,
        "killed|kills|kill|oomkill*|oom-kill*|oom kill*|sigkill|exit code 137|exit 137|被杀|杀掉|杀死|被终止|系统终止|已杀死|session crash*|kernel died|kernel dies|kernel restart*|oom killer|oom-killer|oom_kill*",
    ),
    (
        Frozen,
        "freez*|froze*|hang|hangs|hanging|hung|lock up|locks up|locked up|lockup*|unresponsive|stuck|stall*|reboot*|hard reset|never finishes|never gets past|卡死|卡住|死机|假死|无响应|没反应|固ま|フリーズ|spins|spinning|thrash*|power cycle|never comes back|卡着|卡在",
    ),
    (
        Slow,
        "slow|slower|slowly|slowness|slowdown*|slows|sluggish|crawl*|takes forever|takes ages|takes minutes|times as long|agoniz*|poor performance|performance drop*|performing terribly|terrible performance|bad performance|low speed|慢|遅|느리|느려|drags|speed collapse*|seconds a token|seconds per token|minutes to answer|分钟才",
    ),
    (
        Crash,
        "crash*|segfault*|dies|died|goes down|went down|exits|exited|shuts|closes|abort*|崩|闪退|挂了|挂掉|退出|宕机|落ち|quits|panic*|terminat*|restarts|bring down|brings down|断开|重启",
    ),
    (
        Fail,
        "fail*|error*|exception|won't run|can't run|cannot run|doesn't run|doesn't work|does not work|not work*|unable to run|报错|出错|失败|错误|跑不起来|跑不了|起不来|启动不了|无法运行|加载不了|エラー|broken|rejects|refuses|access violation|goes wrong|stopped working|never comes up|推不了|部署不了|用不了|不行|不成功|异常",
    ),
    (
        DisplayLost,
        "black screen*|screen goes black|screen turns black|screen went black|bsod|blue screen*|driver crash*|driver reset*|driver timeout*|gpu reset*|gpu hang*|gpu crash*|device lost|devicelost|losing the device|fell off the bus|黑屏|蓝屏|花屏|掉卡",
    ),
    (
        Leak,
        "leak*|泄漏|泄露|洩漏|リーク|누수|越用越多|越占越|越来越高|越来越大|越来越多|只增不减|goes higher and higher|goes up and up|going up and \
            up|keeps climbing|keeps growing|ever-growing|下不来",
    ),
    (
        Grow,
        "grow*|grew|increas*|climb*|creep*|crept|rise|rises|rising|rose|accumulat*|goes up|go up|going up|went up|goes higher|builds up|build up|piles up|balloon*|swell*|more and more|eat more|eats more|additional|增长|增加|上涨|上升|涨|升高|往上|累积|叠|变大|多一点|増え|증가|shoots up|spike*|jumps|暴涨|激增|飙升|飙到|猛涨",
    ),
    (
        Release,
        "releas*|freed|frees|free up|freeing|reclaim*|given back|give back|gives back|returned|go down|goes back down|come down|comes down|cleared|purged|deallocat*|释放|釋放|回收|归还|解放",
    ),
    (
        Kept,
        "stays allocated|remains allocated|still allocated|still occupied|remains occupied|stays occupied|still in use|still held|still holds|释放不掉|释放不了|不还|降不下来|一直占着|仍然占用|还占着",
    ),
    (
        Unload,
        "unload*|exit*|stopping|stopped|shut down|shutdown|closing|closed|delet*|del|switch*|swap models|reload*|ctrl+c|ctrl-c|卸载|停止|关闭|删除|切换|退出后",
    ),
    (
        Load,
        "load|loads|loading|loaded|start|starts|starting|startup|start-up|launch*|initializ*|initialis*|deploy*|from_pretrained|convert*|merg*|加载|加載|载入|启动|部署|初始化|起服务|转换|合并|読み込|ロード|로드|initialise*|起不来|启动不了|加载不了|warming up|warm up|warmup|warm-up|serve",
    ),
    (
        Compile,
        "compil*|jit|ninja|nvcc|max_jobs|cicc|pip install|building from source|编译|cuda graph compil*",
    ),
    (
        Train,
        "train|trains|training|trainer|fine-tun*|finetun*|fine tun*|sft|dpo|grpo|ppo|微调|训练|微調|訓練|学習",
    ),
    (Lora, "lora|qlora|peft|adapter*"),
    (
        Suspend,
        "suspend*|hibernat*|wakes from|waking from|wake from|woke from|after sleep|from sleep|休眠|睡眠|wakes|after the pc wakes|resume from|唤醒",
    ),
    (
        Update,
        "after updat*|after upgrad*|since updat*|since upgrad*|since the updat*|since the upgrad*|after the updat*|after the upgrad*|after the last updat*|regression|older version*|earlier version*|previous version*|downgrad*|used to work|升级后|更新后|升级到|更新到|旧版|老版本",
    ),
    (
        Use,
        "use|uses|used|using|usage|utiliz*|utilis*|takes|take|taking|took|taken|occup*|consum*|eats|eat|eating|holds|holding|touch*|allocat*|peak*|sits at|reach*|占|佔|用了|用到|使用|用上|吃|消耗|调用gpu|用掉|要用|topping|变成",
    ),
    (Need, "need*|requir*|wants|asks for|demand*|需要|要求"),
    (
        Detect,
        "detect*|recogni*|see|sees|seen|find|finds|found|pick up|report*|shows|showing|count*|visible|识别|检测|看到|显示|认出",
    ),
    (Fit, "fit|fits"),
    (Offload, "offload*|off-load*"),
    (
        Spill,
        "spill*|overflows into|overflow to|overflows to|split between|split across cpu|cpu/gpu|cpu and gpu|gpu and cpu|溢出到",
    ),
    (
        OnCpu,
        "on cpu|on the cpu|on my cpu|in cpu|to cpu|to the cpu|uses cpu|use cpu|using cpu|uses the cpu|use the cpu|using the cpu|uses only cpu|only the cpu|just the cpu|only cpu|cpu instead|cpu does|100% cpu|cpu at|cpu is at|cpu runs at|cpu usage|to system ram|to system memory|into system ram|into system memory|to ram|into ram|cpu上|cpu跑|用cpu|cpu在|cpu占用|cpu满|cpu 100|cpu100|是cpu|走cpu|跑cpu|cpu推理|cpu only|default to cpu|cpu near|是cpu不是|cpu热",
    ),
    (
        Preempt,
        "preempt*|retract*|pending requests|waiting queue|抢占|排队",
    ),
    (
        Steadily,
        "keeps|keep|kept|continu*|steadi*|steady|gradual*|over time|constantly|each|every|per request|unbounded|without bound|without limit|no bound|linear*|monoton*|until|higher and higher|more and more|ever-growing|bit by bit|as it goes|一直|不断|持续|逐渐|逐步|慢慢|缓慢|不停|一点点|一路|每|随着|越|直到|徐々|계속",
    ),
    (
        Later,
        "after a while|after some time|after a few|after several|after many|after hours|after days|after about|after around|after running for|hours later|hours on|days later|for an hour|for hours|for days|for a while|within an hour|eventually|overnight|uptime|一段时间|一阵子|一会儿|久了|几天|小时后|小时左右|几个小时|多次|次以后|次之后|次后|some hours|after a day|over hours|一多|跑一会|跑久",
    ),
    (
        Long,
        "long|longer|longish|lengthy|large|larger|big|bigger|huge|high|higher|raise*|raising|increas*|maximum|max|full|above|over|beyond|长|大|复杂|超过|调高",
    ),
    (
        Much,
        "much|a lot|lots of|huge|excessive*|enormous|massive|high|higher|all the|all of|almost all|nearly all|entire|whole|more than|double|twice|so large|not any lower|not lower*|太多|很多|过高|太高|很高|这么|太大|过大|太吃|偏高|很大|大量|that much|so much|怎么会|那么|异常高",
    ),
    (
        Full,
        "full|fills|filled|filling|fill up|maxed*|maxes|saturat*|100%|99%|used up|uses up|runs dry|run dry|满|滿|吃光|用完|用光|占光|占完|爆满|every bit of|swallow*",
    ),
    (
        Free,
        "free|available|left|remaining|spare|unused|空闲|剩|可用",
    ),
    (
        Enough,
        "enough|sufficient|plenty|ample|suffice*|足够|充足|明明够|够用",
    ),
    (
        Idle,
        "idle|idling|empty|unused|untouched|doing nothing|at 0%|0%|闲|空着|没动|不动|没用上|用不上|不干活|does nothing|do nothing|sits idle|闲着",
    ),
    (Only, "only|just|merely|at most|capped|只|仅|僅|才"),
    (
        OneGpu,
        "one gpu|1 gpu|single gpu|one card|single card|first gpu|first card|gpu 0|gpu0|cuda:0|card 0|one of the gpus|one of the cards|one of them|same gpu*|一张卡|一块卡|单卡|第一张|第一块|0卡|0号卡|卡0|一张显卡|一张上|一个gpu",
    ),
    (
        OtherGpus,
        "other gpu*|other card*|second gpu|second card|the others|others are|remaining gpu*|both gpus|both cards|all gpus|all the gpus|multiple gpus|several gpus|multi-gpu|multi gpu|其他卡|其它卡|别的卡|其余|另一张|另外|其他显卡|其他gpu|多卡|两张卡|双卡|second graphics card|several cards|multiple cards|several gpu|多张|各卡|每张卡|多gpu|多块|那张",
    ),
    (
        Uneven,
        "uneven*|unbalanc*|imbalanc*|not evenly|not equally|not used equally|not spread|not distributed|not split|不均|不平衡|没有均摊|没均分|not balanced|isn't split|isn't spread|even split|split properly|不均匀|分得不均|不均衡",
    ),
    (
        OtherModel,
        "both models|other model is|different one is loaded|old model|previous model|earlier model|first model|zombie*|orphan*|leftover process*|alongside|side by side|stable diffusion|automatic1111|僵尸|残留|一起部署|同时部署|同时运行|再起一个|one model loaded|already loaded|was loaded before|pre-loaded|switching models|switch models|model switch*|已经有个|已有|已经在跑|already running|at the same time on",
    ),
    (
        Partly,
        "partial*|partly|part of|portion|some of|some layers|the rest|一部分|部分",
    ),
    (
        LargerModels,
        "larger model*|bigger model*|large model*|big model*|anything larger|anything bigger|大一点的模型|更大的模型",
    ),
    (
        SmallerModels,
        "smaller model*|small model*|smaller one*|small ones|tiny model*|小模型|小一点的",
    ),
    (
        AnyModel,
        "any model|every model|all models|no model|whatever the model|whatever model|even small*|even the small*|even a small|even tiny|tiniest|所有模型|任何模型|哪个模型都|whichever model",
    ),
    (
        Another,
        "second|another|two|several|multiple|other|第二个|另一个|两个|多个|别的|其他|其它|여러|複数",
    ),
    (
        Process,
        "process|processes|program*|app|apps|application*|instance*|server|servers|worker*|service*|llm|llms|进程|程序|实例|服务",
    ),
    (
        Encoder,
        "embed*|rerank*|re-rank*|bge|whisper*|asr|speech|向量|嵌入|重排",
    ),
    (Run, "run|runs|work|跑|运行"),
    (
        FirstGpu,
        "first gpu|first card|first one|gpu 0|gpu0|cuda:0|card 0|device 0|device0|第一张|第一块|0卡|0号卡|卡0|头两张",
    ),
    (
        Ceiling,
        "tops out|at most|capped|can't get to|get over|go beyond|allocate over|allocate more|restrict*|最多|上限",
    ),
    (Each, "each|apiece|per gpu|per card|每张|每块|单张"),
    (
        Total,
        "total|in all|altogether|combined|together|一共|总共|共计|合计",
    ),
];

const ENGINES: &[(Engine, &str)] = &[
    (Engine::Ollama, "ollama|open webui|open-webui|openwebui"),
    (Engine::Vllm, "vllm|asyncllmengine|llmengine|samplingparams"),
    (Engine::Sglang, "sglang"),
    (
        Engine::LlamaCpp,
        "llama.cpp|llama-cpp*|llama_cpp*|llama cpp|llamacpp*|llama-server|llama-cli|kobold*|gpt4all|localai|llamafile",
    ),
    (Engine::LmStudio, "lm studio|lmstudio|lm-studio"),
    (Engine::Trtllm, "tensorrt*|trt-llm|trtllm*"),
    (
        Engine::Tgi,
        "tgi|text-generation-inference|text generation inference",
    ),
    (Engine::Lmdeploy, "lmdeploy|turbomind"),
    (Engine::Xinference, "xinference"),
    (Engine::Exllama, "exllama*|tabbyapi|exl2|exl3"),
    (Engine::OnnxRuntime, "onnxruntime*|onnx runtime"),
    (Engine::Mlx, "mlx|mlx_lm*|mlx-lm|mlx-vlm|omlx"),
    (Engine::Mlc, "mlc|mlc-llm|mlc_llm*"),
    (Engine::Transformers, "transformers|automodel*|device_map"),
    (Engine::Pytorch, "pytorch"),
];

struct Spelling {
    text: &'static [u8],
    is_stem: bool,
    word: Word,
}

/// In order of their bytes, so that those with one start are together.
static SORTED: LazyLock<Vec<Spelling>> = LazyLock::new(|| {
    let engines = ENGINES
        .iter()
        .map(|(engine, names)| (Word::Engine(*engine), *names));
    let mut all = Vec::new();
    for (word, spellings) in SPELLINGS.iter().copied().chain(engines) {
        all.extend(spellings.split('|').map(|text| Spelling {
            text: text.trim_end_matches('*').as_bytes(),
            is_stem: text.ends_with('*'),
            word,
        }));
    }
    all.sort_unstable_by_key(|spelling| start_of(spelling.text));
    all
});

fn start_of(text: &[u8]) -> [u8; 2] {
    match *text {
        [] => [0, 0],
        [only] => [only, 0],
        [first, second, ..] => [first, second],
    }
}

/// The length of the longest spelling that lower-case `text` starts with, and all that it means.
pub fn at_start_of(text: &str) -> (usize, Vec<Word>) {
    let (text, start) = (text.as_bytes(), start_of(text.as_bytes()));
    let first = SORTED.partition_point(|spelling| start_of(spelling.text) < start);
    let alike = SORTED[first..]
        .iter()
        .take_while(|spelling| start_of(spelling.text) == start);
    let (mut longest, mut words) = (0, Vec::new());
    for spelling in alike.filter(|spelling| text.starts_with(spelling.text)) {
        let length = spelling.text.len();
        let runs_on = text[length - 1].is_ascii_alphanumeric()
            && text.get(length).is_some_and(u8::is_ascii_alphabetic);
        if (runs_on && !spelling.is_stem) || length < longest {
            continue;
        }
        if length > longest {
            (longest, words) = (length, Vec::new());
        }
        words.push(spelling.word);
    }
    (longest, words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_found() {
        for (word, spellings) in SPELLINGS {
            for spelling in spellings.split('|').map(|text| text.trim_end_matches('*')) {
                assert!(at_start_of(spelling).1.contains(word), "{spelling}");
            }
        }
    }

    #[test]
    fn the_longest_spelling_wins_and_a_word_ends_where_it_should() {
        assert_eq!(at_start_of("not enough ram").1, [Lack]);
        assert_eq!(at_start_of("不断上涨").1, [Steadily]);
        assert_eq!(at_start_of("note that").1, []);
    }
}
