#include "store/recover/btree.h"

#include <string.h>

enum { FILE_HEADER_SIZE = 100, DEEPEST_TREE = 20, SAMPLED_BYTES = 4 * 1024 * 1024 };
enum page_type { INDEX_INTERIOR = 2, TABLE_INTERIOR = 5, INDEX_LEAF = 10, TABLE_LEAF = 13 };
enum page_state { UNREAD, READ, BROKEN };

/* A read past the end gives zeros, and clears `ok`. */
struct byte_cursor {
    const unsigned char *at, *end;
    bool ok;
};

struct btree_page {
    uint32_t number;
    const unsigned char *start, *end; /* the end comes early in a cut file */
    enum page_type type;
    size_t cell_count;
    struct byte_cursor pointers;
    uint64_t last_child;
};

uint64_t btree_big_endian(const void *bytes, size_t length)
{
    uint64_t number = 0;
    for (size_t i = 0; i < length; i++)
        number = number << 8 | ((const unsigned char *)bytes)[i];
    return number;
}

static const unsigned char *take(struct byte_cursor *cursor, uint64_t length)
{
    cursor->ok = cursor->ok && length <= (uint64_t)(cursor->end - cursor->at);
    if (!cursor->ok)
        return NULL;
    cursor->at += length;
    return cursor->at - length;
}

static uint64_t take_number(struct byte_cursor *cursor, size_t length)
{
    const unsigned char *bytes = take(cursor, length);
    return bytes ? btree_big_endian(bytes, length) : 0;
}

static uint64_t take_varint(struct byte_cursor *cursor)
{
    uint64_t number = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t byte = take_number(cursor, 1);
        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return number;
    }
    return number << 8 | take_number(cursor, 1);
}

/* Pages */

static size_t page_count(const struct btree_reader *reader)
{
    return (reader->file.length + reader->page_size - 1) / reader->page_size;
}

static struct byte_cursor page_bytes(const struct btree_reader *reader, uint64_t number)
{
    if (number < 1 || number > page_count(reader))
        return (struct byte_cursor){0};
    size_t offset = (size_t)(number - 1) * reader->page_size, rest = reader->file.length - offset;
    const unsigned char *start = (const unsigned char *)reader->file.start + offset;
    return (struct byte_cursor){start, start + (rest < reader->page_size ? rest : reader->page_size), true};
}

static unsigned char *state_of(struct btree_reader *reader, uint64_t number)
{
    if (!reader->states)
        reader->states = xzalloc(page_count(reader) + 1);
    return &reader->states[number <= page_count(reader) ? number : 0];
}

/* False unless its header is that of a page of a tree. */
static bool open_page(const struct btree_reader *reader, uint64_t number, struct btree_page *page)
{
    struct byte_cursor header = page_bytes(reader, number);
    *page = (struct btree_page){.number = (uint32_t)number, .start = header.at, .end = header.end};
    take(&header, number == 1 ? FILE_HEADER_SIZE : 0);
    page->type = (enum page_type)take_number(&header, 1);
    take(&header, 2);
    page->cell_count = take_number(&header, 2);
    uint64_t content = take_number(&header, 2);
    take(&header, 1);
    bool is_interior = page->type == INDEX_INTERIOR || page->type == TABLE_INTERIOR;
    page->last_child = is_interior ? take_number(&header, 4) : 0;
    page->pointers = header;
    take(&header, 2 * page->cell_count);
    content = content ? content : 65536;
    return header.ok && (is_interior || page->type == INDEX_LEAF || page->type == TABLE_LEAF) &&
           content >= (uint64_t)(header.at - page->start) && content <= reader->page_size;
}

size_t btree_guess_page_size(struct span file)
{
    size_t best = 0, most = 0;
    file.length = file.length < SAMPLED_BYTES ? file.length : SAMPLED_BYTES;
    for (size_t size = 512; size <= 65536; size *= 2) {
        struct btree_reader reader = {.file = file, .page_size = size};
        struct btree_page page;
        size_t sound = 0;
        for (size_t number = 1; number <= page_count(&reader); number++)
            sound += open_page(&reader, number, &page);
        if (sound > most)
            best = size, most = sound;
    }
    return best;
}

/* Records */

static uint64_t size_of_serial_type(uint64_t type)
{
    static const uint64_t sizes[] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
    return type < COUNT_OF(sizes) ? sizes[type] : (type - COUNT_OF(sizes)) / 2;
}

static struct value take_value(struct byte_cursor *body, uint64_t type)
{
    size_t size = (size_t)size_of_serial_type(type);
    if (type >= 12)
        return (struct value){type % 2 ? VALUE_TEXT : VALUE_BLOB,
                              .bytes = {(const char *)take(body, size), size}};
    uint64_t bits = take_number(body, size), sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    struct value value = {.type = type == 0   ? VALUE_NULL
                                  : type == 7 ? VALUE_REAL
                                              : VALUE_INTEGER,
                          .integer = type == 9 ? 1 : (int64_t)((bits ^ sign) - sign)};
    memcpy(&value.real, &bits, sizeof value.real);
    return value;
}

/* Reads the types of the values, and returns the header's size if they add up to `size`. Else 0. That test
 * is what tells a record from other bytes. */
static uint64_t read_header(struct byte_cursor local, uint64_t size, uint64_t *types, size_t *count)
{
    const unsigned char *start = local.at;
    uint64_t header_size = take_varint(&local), total = header_size;
    for (*count = 0; local.ok && (uint64_t)(local.at - start) < header_size && total <= size; (*count)++) {
        if (*count == MOST_VALUES)
            return 0;
        types[*count] = take_varint(&local);
        total += size_of_serial_type(types[*count]);
    }
    return local.ok && *count && (uint64_t)(local.at - start) == header_size && total == size ? header_size
                                                                                              : 0;
}

/* How much of a payload stands in its cell. The rest is in a chain of overflow pages. */
static uint64_t local_size(uint64_t page_size, uint64_t size, bool in_table)
{
    uint64_t most = in_table ? page_size - 35 : (page_size - 12) * 64 / 255 - 23;
    uint64_t least = (page_size - 12) * 32 / 255 - 23;
    if (size <= most)
        return size;
    uint64_t even = least + (size - least) % (page_size - 4);
    return even <= most ? even : least;
}

static bool add_overflow(struct btree_reader *reader, uint64_t number, uint64_t size)
{
    while (reader->payload.length < size) {
        struct byte_cursor page = page_bytes(reader, number);
        uint64_t next = take_number(&page, 4), wanted = size - reader->payload.length;
        size_t length = (size_t)(wanted < reader->page_size - 4 ? wanted : reader->page_size - 4);
        const unsigned char *bytes = take(&page, length);
        struct btree_page lookalike;
        if (!bytes)
            return false;
        if (!open_page(reader, number, &lookalike)) /* so that a wrong link cannot hide a page of rows */
            *state_of(reader, number) = READ;
        buf_add(&reader->payload, bytes, length);
        number = next;
    }
    return true;
}

static bool read_record(struct btree_reader *reader, uint32_t page, struct byte_cursor cell, bool in_table)
{
    uint64_t size = take_varint(&cell), rowid = in_table ? take_varint(&cell) : 0;
    uint64_t local = local_size(reader->page_size, size, in_table), types[MOST_VALUES];
    const unsigned char *start = take(&cell, local);
    if (!start || size > reader->file.length)
        return false;
    size_t count;
    uint64_t header_size = read_header((struct byte_cursor){start, start + local, true}, size, types, &count);
    if (!header_size)
        return false;
    buf_clear(&reader->payload);
    buf_add(&reader->payload, start, (size_t)local);
    if (local < size && !add_overflow(reader, take_number(&cell, 4), size))
        return false;

    const unsigned char *payload = (const unsigned char *)reader->payload.data;
    struct byte_cursor body = {payload + header_size, payload + size, true};
    struct record record = {.has_rowid = in_table, .rowid = (int64_t)rowid, .count = count};
    for (size_t i = 0; i < count; i++)
        record.values[i] = take_value(&body, types[i]);
    reader->visit(reader->ctx, page, &record);
    return true;
}

/* Trees */

/* Goes `levels` pages further down, and says whether all that it met was sound. */
static bool read_page(struct btree_reader *reader, uint64_t number, int levels)
{
    struct btree_page page;
    bool is_unread = *state_of(reader, number) == UNREAD;
    if (!is_unread || !open_page(reader, number, &page)) {
        reader->bad_pages += levels > 0;
        return false;
    }
    *state_of(reader, number) = READ;
    bool is_interior = page.type == INDEX_INTERIOR || page.type == TABLE_INTERIOR;
    bool cells_ok = true, children_ok = true;
    for (size_t i = 0; i < page.cell_count; i++) {
        struct byte_cursor cell = {page.start, page.end, true};
        take(&cell, take_number(&page.pointers, 2));
        uint64_t child = is_interior ? take_number(&cell, 4) : 0;
        if (is_interior)
            children_ok &= levels > 0 && read_page(reader, child, levels - 1);
        if (page.type != TABLE_INTERIOR)
            cells_ok &= read_record(reader, page.number, cell, page.type == TABLE_LEAF);
    }
    if (is_interior)
        children_ok &= levels > 0 && read_page(reader, page.last_child, levels - 1);
    if (!cells_ok) {
        *state_of(reader, number) = BROKEN;
        reader->bad_pages++;
    }
    return cells_ok && children_ok;
}

bool btree_read_tree(struct btree_reader *reader, int64_t root)
{
    return read_page(reader, (uint64_t)root, DEEPEST_TREE);
}

/* Without a header to say where the cells are, one may start at any byte. */
static void carve_page(struct btree_reader *reader, uint32_t number)
{
    for (struct byte_cursor cell = page_bytes(reader, number); cell.at < cell.end; cell.at++)
        if (*cell.at)
            read_record(reader, number, cell, true);
}

void btree_read_strays(struct btree_reader *reader)
{
    for (size_t number = 1; number <= page_count(reader); number++)
        read_page(reader, number, 0);
    for (size_t number = 1; number <= page_count(reader); number++)
        if (*state_of(reader, number) != READ)
            carve_page(reader, (uint32_t)number);
}

void btree_reader_free(struct btree_reader *reader)
{
    free(reader->states);
    reader->states = NULL;
    buf_free(&reader->payload);
}
