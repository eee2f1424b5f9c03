# shellcheck shell=bash
need_python sdks openai==3.77.0 anthropic==2.25.0 google-genai==3.12.0 'pydantic-ai-slim[openai]==2.85.0'
export SDK_PYTHON=$CACHE/sdks/bin/python
