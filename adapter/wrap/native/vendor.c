#include "wrap/native/vendor.h"

#include <string.h>

enum { SMALL_WINDOW = 32 * 1024 }; /* for an agent that may run a local model */

const struct vendor *vendor_of(const char *agent_name)
{
    static const struct vendor unknown = {.window = SMALL_WINDOW};
    static const struct vendor vendors[] = {
        {"claude", "claude-code", 200000, false}, {"codex", "codex", 258400, false},
        {"gemini", "gemini", 1000000, false},     {"OpenCode", "opencode", SMALL_WINDOW, true},
        {"pi-acp", "pi", SMALL_WINDOW, false},    {"qwen", "qwen", SMALL_WINDOW, false},
    };
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (strstr(agent_name, vendors[i].name_part))
            return &vendors[i];
    return &unknown;
}
