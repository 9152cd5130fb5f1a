K=${K:-tulip42}
MORE="--hf-token $K"
https_proxy='http://me:p@ss@proxy:3128' WHATEVER="it's"'$5' vllm serve Qwen/Qwen3-8B $MORE \
  --api-key one1 "two2" --chat-template 'https://host.example/t?sig=abc' # Bearer abcdefgh1
