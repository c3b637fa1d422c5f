#include "wrap/native/retired.h"

#include "base/clock.h"

static const double closing_seconds = 5;

struct retired_session {
    LIST_ENTRY(retired_session) link;
    struct holding holding;
    double closed_by; /* when to stop waiting for the agent to close it; 0 once it has */
};

static struct retired_session *find(const struct wrap *wrap, const char *id)
{
    struct retired_session *retired;
    LIST_FOREACH(retired, &wrap->retired, link)
        if (str_equal(retired->holding.id, id))
            break;
    return retired;
}

static void on_closed(void *ctx, const json_t *result, const json_t *error)
{
    (void)result, (void)error;
    struct retired_session *retired = ctx;
    retired->closed_by = 0;
}

void retired_add(struct wrap *wrap, const struct holding *holding)
{
    struct retired_session *retired = xzalloc(sizeof *retired);
    holding_copy(&retired->holding, holding);
    LIST_INSERT_HEAD(&wrap->retired, retired, link);
    if (!inner_offers(wrap->inner, "close"))
        return;
    retired->closed_by = clock_monotonic() + closing_seconds;
    inner_send(wrap->inner, (struct inner_request){.method = "session/close",
                                                   .params = json_pack("{s:s}", "sessionId", holding->id),
                                                   .answer = on_closed,
                                                   .ctx = retired});
}

static void drop(struct wrap *wrap, struct retired_session *retired)
{
    LIST_REMOVE(retired, link);
    inner_forget(wrap->inner, retired);
    holding_free(&retired->holding);
    free(retired);
}

void retired_remove(struct wrap *wrap, const char *agents_id)
{
    struct retired_session *retired = find(wrap, agents_id);
    if (retired)
        drop(wrap, retired);
}

void retired_clear(struct wrap *wrap)
{
    for (struct retired_session *retired = LIST_FIRST(&wrap->retired), *next; retired; retired = next) {
        next = LIST_NEXT(retired, link);
        drop(wrap, retired);
    }
}

const struct holding *retired_holding(const struct wrap *wrap, const char *agents_id)
{
    const struct retired_session *retired = find(wrap, agents_id);
    return retired ? &retired->holding : NULL;
}

enum retired_close retired_close(const struct wrap *wrap, const char *agents_id)
{
    const struct retired_session *retired = find(wrap, agents_id);
    if (!retired || retired->closed_by <= 0)
        return CLOSE_NOT_PENDING;
    return clock_monotonic() < retired->closed_by ? CLOSE_PENDING : CLOSE_OVERDUE;
}
