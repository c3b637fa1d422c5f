#include "workspace/diff_item.h"

#include "base/diff.h"
#include "workspace/sensitive.h"

void diff_item_append_hunks(struct buf *out, const json_t *item)
{
    const int64_t line = json_get_int(json_get(json_get(item, "_meta"), "stet"), "line", 1);
    const char *path = json_get_string(item, "path");
    diff_append_hunks(out, span_of_json(json_get(item, "oldText")), span_of_json(json_get(item, "newText")),
                      (struct diff_form){.lines_before = line > 1 ? (size_t)line - 1 : 0,
                                         .omits_context = path && sensitive_name_in(path)});
}
