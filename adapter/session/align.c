/* As patience diff does it: the keys that each side has once are the anchors, as many as keep their order.
 * The repeated ones, such as "continue", are then matched between the anchors. */
#include "session/align.h"

struct place {
    int64_t key;
    size_t index;
};

struct side {
    struct sequence items;
    struct place *sorted;
};

static int compare_places(const void *a, const void *b)
{
    const struct place *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->index > right->index) - (left->index < right->index);
}

static struct side side_of(struct sequence items)
{
    struct place *sorted = xmalloc(items.count * sizeof *sorted);
    for (size_t i = 0; i < items.count; i++)
        sorted[i] = (struct place){items.keys[i], i};
    qsort(sorted, items.count, sizeof *sorted, compare_places);
    return (struct side){items, sorted};
}

/* The first index from `from` on that has the key, or ALIGN_NONE. */
static size_t find_from(const struct side *side, int64_t key, size_t from)
{
    size_t low = 0, high = side->items.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare_places(&side->sorted[middle], &(struct place){key, from}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < side->items.count && side->sorted[low].key == key ? side->sorted[low].index : ALIGN_NONE;
}

static size_t find_only(const struct side *side, int64_t key)
{
    const size_t first = find_from(side, key, 0);
    return first != ALIGN_NONE && find_from(side, key, first + 1) == ALIGN_NONE ? first : ALIGN_NONE;
}

/* Clears all matches but a longest rising run of them. */
static void keep_rising(size_t *matches, size_t count)
{
    AUTO_FREE size_t *ends = xmalloc(count * sizeof *ends); /* of the best run of each length */
    AUTO_FREE size_t *previous = xmalloc(count * sizeof *previous);
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        if (matches[i] == ALIGN_NONE)
            continue;
        size_t low = 0, high = longest;
        while (low < high) {
            const size_t middle = low + (high - low) / 2;
            if (matches[ends[middle]] < matches[i])
                low = middle + 1;
            else
                high = middle;
        }
        previous[i] = low ? ends[low - 1] : ALIGN_NONE;
        ends[low] = i;
        longest += low == longest;
    }
    size_t kept = longest ? ends[longest - 1] : ALIGN_NONE;
    for (size_t i = count; i--;) {
        if (i == kept)
            kept = previous[i];
        else
            matches[i] = ALIGN_NONE;
    }
}

struct range {
    size_t start, end;
};

/* What stands right before an anchor goes with it, so that dropping old turns leaves the later ones their
 * ids. */
static void fill_gap(const struct side *old, const int64_t *keys, size_t *matches, struct range olds,
                     struct range news)
{
    const bool ends_at_anchor = olds.end < old->items.count;
    while (ends_at_anchor && olds.start < olds.end && news.start < news.end &&
           old->items.keys[olds.end - 1] == keys[news.end - 1])
        matches[--news.end] = --olds.end;
    for (size_t i = news.start; i < news.end; i++) {
        const size_t found = find_from(old, keys[i], olds.start);
        if (found < olds.end) {
            matches[i] = found;
            olds.start = found + 1;
        }
    }
}

size_t *align_sequences(struct sequence old, struct sequence new)
{
    const struct side olds = side_of(old), news = side_of(new);
    size_t *matches = xmalloc(new.count * sizeof *matches);
    for (size_t i = 0; i < new.count; i++)
        matches[i] = find_only(&news, new.keys[i]) == i ? find_only(&olds, new.keys[i]) : ALIGN_NONE;
    keep_rising(matches, new.count);

    for (size_t i = 0, old_start = 0, new_start = 0; i <= new.count; i++) {
        if (i < new.count && matches[i] == ALIGN_NONE)
            continue;
        const size_t anchor = i < new.count ? matches[i] : old.count;
        fill_gap(&olds, new.keys, matches, (struct range){old_start, anchor}, (struct range){new_start, i});
        old_start = anchor + 1;
        new_start = i + 1;
    }
    free(olds.sorted);
    free(news.sorted);
    return matches;
}
