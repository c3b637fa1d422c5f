/* What is known of one model. */
#pragma once
#include "base/json.h"

enum facts_reasoning {
    REASONING_UNKNOWN, /* efforts are offered, and nothing is asked for unless the user picks one */
    REASONING_NONE,
    REASONING_BUDGET, /* Claude 4.5 and older, which think within a number of tokens */
    REASONING_ADAPTIVE,
    REASONING_EFFORT,
};

/* The makers whose models need something of a request, whoever serves them. */
enum facts_maker { MAKER_OTHER, MAKER_ANTHROPIC, MAKER_MISTRAL };

struct facts {
    enum facts_maker maker;
    int64_t context_window;
    bool window_is_known; /* else it is a guess */
    int64_t output_limit; /* the most that the model can write, or 0 */
    int64_t max_output;   /* the most that the user wants written, or 0 */
    enum facts_reasoning reasoning;
    unsigned efforts;        /* a bit for each that it takes */
    unsigned refused_fields; /* a set of enum optional_field */
    struct facts_price {
        bool is_known;
        double input, output, cached_read, cached_write; /* US dollars for a million tokens */
    } price;
};

/* A cautious guess from the model's name, with or without a vendor's prefix. */
struct facts facts_guess(const char *model, bool is_local);
/* `stated` has the shape of a model in the configuration, plus `outputLimit` and `thinking` ("adaptive" or
 * "enabled"). It may be NULL, and a member that makes no sense is ignored. */
void facts_update(struct facts *facts, const json_t *stated);
/* Takes note that the server refuses an effort, or an optional field, by its name. */
void facts_refuse(struct facts *facts, const char *name);
/* Static, and ending in NULL. The first is "default". */
const char *const *facts_efforts(const struct facts *facts);
/* A static copy of `effort` if the model takes it. NULL for "default" and any other. */
const char *facts_accepted_effort(const struct facts *facts, const char *effort);
