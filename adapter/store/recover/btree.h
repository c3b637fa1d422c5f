/* Reading the rows of a SQLite file that SQLite refuses. It trusts no byte, and stays inside its input.
 * The format is described at https://www.sqlite.org/fileformat2.html. */
#pragma once
#include "base/json_span.h"

enum { MOST_VALUES = 28 };

struct value {
    enum { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT, VALUE_BLOB } type;
    int64_t integer;
    double real;
    struct span bytes;
};

struct record {
    bool has_rowid; /* else it comes from an index, or a table without rowids */
    int64_t rowid;
    size_t count;
    struct value values[MOST_VALUES];
};

/* Borrows the record. */
typedef void record_visitor(void *ctx, uint32_t page, const struct record *record);

struct btree_reader {
    struct span file;
    size_t page_size;
    record_visitor *visit;
    void *ctx;
    int64_t bad_pages; /* those that a tree leads to, and that cannot be read in full */

    unsigned char *states; /* of each page; zeroed, none has been read */
    struct buf payload;
};

/* Makes the reader forget which pages it has read. */
void btree_reader_free(struct btree_reader *reader);

/* Visits the rows of one tree, and says whether that was all of them. */
bool btree_read_tree(struct btree_reader *reader, int64_t root);
/* Visits the rows of the pages that no tree has led to, then any that stand out in the broken pages. */
void btree_read_strays(struct btree_reader *reader);

/* The size under which most of the first pages make sense, or 0 if none does. */
size_t btree_guess_page_size(struct span file);
uint64_t btree_big_endian(const void *bytes, size_t length);
