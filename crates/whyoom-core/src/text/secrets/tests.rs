use super::*;

/// In each text, `«…»` marks what must be redacted, and all else must stay.
#[track_caller]
fn check(texts: &[&str]) {
    let mut wrong = Vec::new();
    for marked in texts {
        let pieces = marked.split(['«', '»']).enumerate();
        let expected: String = pieces
            .map(|(at, piece)| match at % 2 {
                0 => piece.to_owned(),
                _ => REDACTED.to_owned() + &"\n".repeat(piece.matches('\n').count()),
            })
            .collect();
        let shown = redact(&marked.replace(['«', '»'], ""));
        if shown != expected || (!expected.contains("]\n") && redact(&shown) != shown) {
            wrong.push(format!(
                "{marked}\n  gave {shown}\n  then {}",
                redact(&shown)
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_name_shows_that_its_value_is_secret() {
    check(&[
        "API_KEYS=«one,two» DB_PASS=«1234» HF_AUTH='«a b»' vllm serve a/b",
        "PGPASSWORD=«tulip» X_TOKEN_2=«tulip»; run",
        "Namespace(api_key=['«alpha»', '«bravo»'], port=8000, hf_token=None)",
        "ServerArgs(api_key='«alpha»', admin_api_key=Some(\"«bravo»\"))",
        r#"{"log":"args {\"apiKey\": \"«alpha»\", \"n\": 1}"}"#,
        "GET /v1/models?key=«alpha» 200",
        "map[HF_TOKEN:«alpha» OLLAMA_DEBUG:INFO]",
        "headers [('x-api-key', '«alpha»')]",
        "os.environ[\"HF_TOKEN\"] = \"«alpha»\"",
        "$env:MY_SETTING = '«alpha»'",
        "ENV HF_TOKEN «alpha»\nRUN true",
        "-H \"Authorization: Bearer «alphabravo»\" -H 'Authorization: Basic «dXNlcjpwdw==»'",
        "curl -u «me:alpha» localhost",
        "KEY=«\"it's\"'$5 each'» next",
    ]);
}

#[test]
fn a_flag_may_take_several_secrets() {
    check(&[
        "vllm serve a/b --api-key «alpha» «bravo» --port 1 --api_key=«123456»",
        "vllm serve --api-key «alpha» Qwen/Qwen3-8B",
        "–api-key “«alpha»”\n–port 1",
        "['serve', '--api-key', '«alpha»', '«bravo»', '--port', '1']",
        "args:\n- --api-key\n- «alpha»\n- \"«bravo»\"\n- name: other",
        "--api-key \\\n  «alpha» \\\n  -hft «bravo» > log",
        "pass --api-key «alpha» and it will then ask for one",
        "--frob «x7Kq2LmP9vRt4ZsW» --served-model-name Qwen3VLForConditionalGeneration",
    ]);
}

#[test]
fn a_shape_shows_it() {
    check(&[
        "using «hf_abcdefghijklmnopqrstuvwx». Then «sk-proj-abcdefghijkl»",
        "https_proxy=http://me:«p@ss/w0rd?»@proxy:3128 run",
        "(https://host/m.gguf?«sv=2024&sig=abc%2F»), and https://host/m.gguf?download=true",
        "git+https://«t0ken123»@host.example/a/b.git@main redis://:«alpha»@cache",
        "-----BEGIN RSA PRIVATE KEY-----«\nMIIabc\nxyz=»\n-----END RSA PRIVATE KEY-----",
    ]);
}

#[test]
fn a_variable_is_shown_only_if_it_is_known_to_be_harmless() {
    check(&[
        "WHATEVER=«tulips» vllm serve a/b",
        "docker run -e lower=«tulips» -e \"SPACED=«two words»\" -e PASSED -e REF=$REF image",
        "SLACK_URL=«https://hooks.example/T0/abcdefghij0123456789xyz»",
        "CUDA_VISIBLE_DEVICES=0,1 HF_HOME=/data/hf PORT=8000 VLLM_LOGGING_LEVEL=DEBUG FROB=true WAIT=24h",
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True NCCL_SOCKET_IFNAME=enp1s0 X=Qwen/Qwen3-8B",
        "HF_ENDPOINT=https://mirror.example no_proxy=localhost,.local HF_TOKEN_PATH=/run/token",
        "environment:\n  lower: «two words» # why\n  TZ: Europe/Oslo\nrestart: unless-stopped",
        "environment:\n- ONE=«two words»\n- \"TWO=«${TWO:-tulips}»\"\n- THREE=${THREE}\nuser: someone",
        "environment: {ONE: «tulips», PORT: 8000}",
        "env:\n- name: ONE # why\n  value: «tulips»\n- value: \"«daisy»\"\n  name: TWO\n- {name: DIR, value: /a/b}",
        "env:\n- name: ONE\n  value: «|\n    tulips»\n- name: TWO\n  valueFrom:\n    secretKeyRef: {name: theirs, key: entry}",
        "[{\"name\": \"ONE\", \"value\": \"«tulips»\"}]",
        "kind: ConfigMap\ndata:\n  ONE: «tulips»\n  MAX_LEN: \"4096\"",
    ]);
}

#[test]
fn a_secret_is_followed() {
    check(&[
        "first=«abc»\nsecond=$first\nserve --api-key \"${second}\"",
        "serve --api-key «${K:-abc}» --port ${PORT:-8000}",
        "P=«abc»\nfetch https://me:$P@host/",
        "refused «tulip42»; tulip42.gguf and tulip421 are others\n--api-key «tulip42»",
        "API_KEY=«ollama» ollama serve",
        "DB_AUTH=«${USER}:abc@${HOST}» serve",
        "K=«abc» MODEL=a/b F='--port 1'\nserve --api-key «one» $K $MODEL $F \"$@\"",
    ]);
}

#[test]
fn what_engines_print_in_the_same_shapes_stays() {
    check(&[
        "hf_quant_config.json hf_token=True max_tokens=512 max_num_batched_token=8192",
        "print_info: EOS token = 151645 '<|im_end|>'",
        "msg=\"key not found\" key=general.alignment default=32 sig=9 forward pass: done",
        "--api-key-file /run/keys --ssl-keyfile key.pem --no-auth serve --api-key \"$(cat key)\"",
        "-v hf_token:/run/token -v ./auth:/auth -u 1000:1000",
        "docker://nvcr.io/a/b:1@sha256:abc http://host:80/a@b A=1,B=2,C=3,D=4,E=5,F=6,G=7,H=8,I=9",
        "hf_token:\n  secretName: theirs\n  secretKey: entry",
        "Basic configuration loaded",
    ]);
}

#[test]
fn values_nested_past_the_limit_are_withheld() {
    let shown = redact(&format!("{}tulips end", "A_DIR=".repeat(100)));
    assert_eq!(shown, format!("{}{REDACTED} end", "A_DIR=".repeat(8)));
}
