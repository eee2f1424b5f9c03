# shellcheck shell=bash
need_conda ollama 'ollama=0.24.0=cpu*'
# shellcheck source=tests/live/services/proxy.sh
source tests/live/services/proxy.sh
need_python hub huggingface_hub
if [ ! -f "$CACHE/smollm2/Modelfile" ]; then
  "$CACHE/hub/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$CACHE/smollm2/weights" \
    config.json generation_config.json model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json
  echo 'FROM ./weights' >"$CACHE/smollm2/Modelfile"
fi

port=$(free_port)
export OLLAMA_HOST=127.0.0.1:$port OLLAMA_NO_CLOUD=1 OLLAMA_MODELS=$CACHE/ollama-models
start_service ollama env HOME="$SCRATCH" ollama serve
wait_for ollama "http://$OLLAMA_HOST/api/version"
ollama show smollm2 >/dev/null 2>&1 || ollama create smollm2 -f "$CACHE/smollm2/Modelfile" 2>"$SCRATCH/create.log"
export MODEL_URL=http://$OLLAMA_HOST/v1 RUST_TEST_THREADS=1
