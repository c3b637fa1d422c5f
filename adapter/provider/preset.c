#include "provider/preset.h"

#include <strings.h>

const struct preset preset_table[] = {
    {"anthropic", &anthropic_api, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-5-5",
     .has_plain_names = true, .url_variable = "ANTHROPIC_BASE_URL", .token_variable = "ANTHROPIC_AUTH_TOKEN"},
    {"openai", &responses_api, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol", DIALECT_OPENAI,
     .has_plain_names = true, .url_variable = "OPENAI_BASE_URL"},
    {"openrouter", &chat_api, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY",
     "anthropic/claude-sonnet-5.5", .dialect = DIALECT_OPENROUTER},
    {"gemini", &chat_api, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY",
     "gemini-flash-latest", DIALECT_GEMINI, .has_plain_names = true},
    {"deepseek", &chat_api, "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash",
     DIALECT_DEEPSEEK, .has_plain_names = true},
    {"ollama", &chat_api, "http://localhost:11434/v1", .dialect = DIALECT_OLLAMA, .is_local = true},
    {"llama.cpp", &chat_api, "http://localhost:8080/v1", NULL, "default", DIALECT_LLAMA_CPP,
     .is_local = true},
    {"lmstudio", &chat_api, "http://localhost:1234/v1", .dialect = DIALECT_LM_STUDIO, .is_local = true},
    {"vllm", &chat_api, "http://localhost:8000/v1", .is_local = true},
    {"openai-compatible", .api = &chat_api},
    {"groq", &chat_api, "https://api.groq.com/openai/v1", "GROQ_API_KEY",
     .default_model = "openai/gpt-oss-120b", .leaves_unused_key = true},
    {"xai", &chat_api, "https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7", .has_plain_names = true,
     .leaves_unused_key = true},
    {"mistral", &chat_api, "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-latest",
     DIALECT_MISTRAL, .has_plain_names = true, .leaves_unused_key = true},
    {"cerebras", &chat_api, "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", "gpt-oss-120b",
     .has_plain_names = true, .leaves_unused_key = true},
    {"moonshot", &chat_api, "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k3", DIALECT_MOONSHOT,
     .has_plain_names = true, .leaves_unused_key = true},
    {"zai", &chat_api, "https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5.3", .has_plain_names = true,
     .leaves_unused_key = true},
    {"azure", &responses_api, NULL, "AZURE_OPENAI_API_KEY", NULL, DIALECT_AZURE,
     .url_variable = "AZURE_OPENAI_ENDPOINT", .root_path = "/openai/v1", .leaves_unused_key = true},
    {"bedrock", &responses_api, NULL, "AWS_BEARER_TOKEN_BEDROCK", NULL, DIALECT_BEDROCK,
     .url_variable = "AWS_BEDROCK_BASE_URL", .root_path = "/openai/v1", .leaves_unused_key = true},
    {"script", .default_model = "script", .has_plain_names = true},
    {0},
};

const struct preset *preset_find(const char *name)
{
    for (const struct preset *preset = preset_table; name && preset->name; preset++)
        if (strcasecmp(preset->name, name) == 0)
            return preset;
    return NULL;
}
