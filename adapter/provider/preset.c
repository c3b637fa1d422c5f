#include "provider/preset.h"

#include <strings.h>

const struct preset presets[] = {
    {"anthropic", &anthropic_api, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-5-5",
     DIALECT_PLAIN, false},
    {"openai", &responses_api, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol", DIALECT_OPENAI,
     false},
    {"openrouter", &chat_api, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY",
     "anthropic/claude-sonnet-5.5", DIALECT_OPENROUTER, false},
    {"gemini", &chat_api, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY",
     "gemini-flash-latest", DIALECT_GEMINI, false},
    {"deepseek", &chat_api, "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash",
     DIALECT_DEEPSEEK, false},
    {"ollama", &chat_api, "http://localhost:11434/v1", NULL, NULL, DIALECT_OLLAMA, true},
    {"llama.cpp", &chat_api, "http://localhost:8080/v1", NULL, "default", DIALECT_LLAMA_CPP, true},
    {"lmstudio", &chat_api, "http://localhost:1234/v1", NULL, NULL, DIALECT_LM_STUDIO, true},
    {"vllm", &chat_api, "http://localhost:8000/v1", NULL, NULL, DIALECT_PLAIN, true},
    {"openai-compatible", &chat_api, NULL, NULL, NULL, DIALECT_PLAIN, false},
    {"script", NULL, NULL, NULL, "script", DIALECT_PLAIN, false},
    {0},
};

const struct preset *preset_find(const char *name)
{
    for (const struct preset *preset = presets; name && preset->name; preset++)
        if (strcasecmp(preset->name, name) == 0)
            return preset;
    return NULL;
}
