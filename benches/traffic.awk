# Writes about `bytes` of what a healthy machine logs. `kind` is vllm, ollama or journal.

function upto(most) { return int(rand() * most) }
function id() { return sprintf("%08x%08x", upto(2^31), upto(2^31)) }
function address() { return "192.0.2." upto(255) }
function one_of(choices,    list) { return list[1 + upto(split(choices, list, "|"))] }
function put(line) { print line; written += length(line) + 1 }

# Access lines, and the status line as every twentieth.
function vllm() {
    if (count % 20)
        return sprintf("(APIServer pid=1) INFO:     %s:%d - \"%s HTTP/1.1\" 200 OK", address(), 30000 + upto(30000),
            one_of("POST /v1/chat/completions|POST /v1/chat/completions|POST /v1/completions|GET /health|GET /metrics"))
    return sprintf("(APIServer pid=1) INFO 01-05 %s [loggers.py:127] Engine 000: Avg prompt throughput: %.1f tokens/s, " \
        "Avg generation throughput: %.1f tokens/s, Running: %d reqs, Waiting: 0 reqs, GPU KV cache usage: %.1f%%, " \
        "Prefix cache hit rate: %.1f%%", clock, rand() * 9000, rand() * 900, upto(64), rand() * 80, rand() * 60)
}

function request() {
    return sprintf("[GIN] 2026/01/05 - %s | 200 | %12.9fs | %15s | %s", clock, rand() * 20, address(),
        one_of("POST     \"/api/chat\"|POST     \"/api/generate\"|POST     \"/v1/chat/completions\"|GET      \"/api/tags\""))
}

# Requests, and a model that loads whole after every thousand.
function ollama(    stamp) {
    if (count % 1000) return request()
    stamp = "time=2026-01-05T" clock ".000Z level=INFO source="
    return stamp "server.go:105 msg=\"system memory\" total=\"62.7 GiB\" free=\"55.1 GiB\" free_swap=\"8.0 GiB\"\n" \
        "llama_model_loader: loaded meta data with 29 key-value pairs and 292 tensors\n" \
        "load_tensors: offloading 32 repeating layers to GPU\n" \
        "load_tensors: offloaded 33/33 layers to GPU\n" \
        "load_tensors:        CUDA0 model buffer size =  4403.49 MiB\n" \
        "llama_context: n_ctx         = 4096\n" \
        "llama_kv_cache_unified:      CUDA0 KV buffer size =   512.00 MiB\n" \
        "llama_context:      CUDA0 compute buffer size =   296.00 MiB\n" \
        stamp "server.go:637 msg=\"llama runner started in 2.01 seconds\""
}

# Many programs, some of whose everyday lines have the words of an error.
function journal(    stamp, pid, choice) {
    stamp = "Jan 05 " clock " box "
    pid = "[" 1000 + upto(60000) "]: "
    choice = upto(100)
    if (choice < 25) return stamp "ollama[812]: " request()
    if (choice < 40) return stamp "systemd[1]: " one_of("Starting|Started|Finished|Stopping") " " \
        one_of("sysstat-collect.service - system activity accounting tool|session-" upto(9999) ".scope - Session of User app|" \
            "apt-daily.service - Daily apt download activities|logrotate.service - Rotate log files") "."
    if (choice < 50) return stamp "systemd[1]: run-docker-runtime\\x2drunc-moby-" id() id() ".mount: Deactivated successfully."
    if (choice < 60) return stamp "sshd" pid one_of("Accepted publickey for app from|Connection closed by|Received disconnect from") \
        " " address() " port " upto(65535) " ssh2"
    if (choice < 62) return stamp "sshd" pid "error: kex_exchange_identification: Connection closed by remote host"
    if (choice < 70) return stamp "CRON" pid "pam_unix(cron:session): session " one_of("opened|closed") " for user root(uid=0)"
    if (choice < 80) return stamp "kernel: [UFW BLOCK] IN=eth0 OUT= SRC=" address() " DST=192.0.2.1 LEN=" upto(1500) \
        " TOS=0x00 PREC=0x00 TTL=" upto(255) " ID=" upto(65535) " PROTO=TCP SPT=" upto(65535) " DPT=" upto(65535) " SYN URGP=0"
    if (choice < 90) return stamp "containerd[733]: time=\"2026-01-05T" clock ".5Z\" level=info msg=\"" \
        one_of("loading plugin|shim disconnected|cleaning up dead shim|starting signal loop") "\" id=" id() id() " namespace=moby"
    if (choice < 92) return stamp "dockerd[901]: time=\"2026-01-05T" clock ".5Z\" level=warning msg=\"failed to close stdin: task " id() " not found\""
    return stamp "NetworkManager[640]: <info>  [" 1767600000 + count ".1] device (veth" upto(99999) "): " \
        one_of("carrier: link connected|state change: unmanaged -> unavailable|released from master device docker0")
}

BEGIN {
    srand(1)
    for (count = 0; written < bytes; count++) {
        second = int(written / bytes * 86399)
        clock = sprintf("%02d:%02d:%02d", second / 3600, second / 60 % 60, second % 60)
        put(kind == "vllm" ? vllm() : kind == "ollama" ? ollama() : journal())
    }
}
