- image: vllm/vllm-openai
  env:
  - {value: "tulip42", name: WHATEVER}
  - name: DB_PASS
    value: |
      daisy
  args: [Qwen/Qwen3-8B, --api-key, 'one1', two2]
