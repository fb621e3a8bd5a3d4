/* One page that loads nothing. Text from dumps appears only between tags, never in an attribute or the script. */
#include "triage/known_issues.h"
#include "triage/output.h"

enum {
    WORK_ITEMS_IN_ROW = 3,
    SKIPPED_LISTED = 20,
};

static const char page_start[] =
    "<!doctype html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\"\n"
    "      content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<title>Crash triage</title>\n"
    "<style>\n"
    ":root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }\n"
    "body { margin: 1.5rem auto; padding: 0 1rem; max-width: 100rem; }\n"
    "table { border-collapse: collapse; width: 100%; table-layout: fixed; }\n"
    "th, td { padding: .5rem; text-align: left; vertical-align: top; border-bottom: 1px solid #8885; }\n"
    "td, li { overflow-wrap: anywhere; }\n"
    "th { width: 6.5rem; } th:last-child { width: 18%; } th.narrow { width: 4.8rem; } th.wide { width: auto; }\n"
    "th button { font: inherit; color: inherit; background: none; border: 0; padding: 0; cursor: pointer; }\n"
    "th[aria-sort=ascending] button::after { content: ' \\25b4'; }\n"
    "th[aria-sort=descending] button::after { content: ' \\25be'; }\n"
    "td > code { font-weight: bold; } td > p { margin: .25rem 0; }\n"
    "code, pre { font: 13px/1.4 ui-monospace, monospace; }\n"
    "pre { padding: .6rem; background: #8882; overflow-x: auto; }\n"
    "summary { cursor: pointer; opacity: .75; }\n"
    "h1 { margin: 0; font-size: 1.5rem; } h1 + p { margin: .25rem 0 1rem; }\n"
    "#filters { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; margin-bottom: .5rem; }\n"
    "#filters input, #filters select { font: inherit; padding: .3rem .5rem; } #filters input { flex: 0 1 24rem; }\n"
    ".tag { padding: .1rem .5rem; border-radius: 1rem; font-size: .85rem; background: #8883; white-space: nowrap; }\n"
    ".tag:empty { display: none; } .platform + .platform::before { content: ', '; }\n"
    ".tag.error { background: #c62828; color: #fff; } .tag.warning { background: #f9c74f; color: #000; }\n"
    ".tag.new { background: #1565c0; color: #fff; } tr.known > td > code { font-weight: normal; }\n"
    "details:not([open]) { display: inline-block; margin-right: 1rem; }\n"
    "</style>\n";

static const char page_end[] =
    "<script>\n"
    "for (const header of document.querySelectorAll('#buckets th')) header.onclick = () => {\n"
    "  const body = document.querySelector('#buckets tbody');\n"
    "  const sign = header.getAttribute('aria-sort') === 'ascending' ? -1 : 1;\n"
    "  const key = row => row.cells[header.cellIndex].firstChild?.textContent ?? '';\n"
    "  body.append(...[...body.rows].sort((a, b) => sign * key(a).localeCompare(key(b), 'en', {numeric: true})));\n"
    "  for (const other of header.parentNode.cells) other.removeAttribute('aria-sort');\n"
    "  header.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');\n"
    "};\n"
    "const [words, platform, known] = ['words', 'platform', 'known'].map(id => document.getElementById(id));\n"
    "const texts = (row, selector) => [...row.querySelectorAll(selector)].map(part => part.textContent);\n"
    "const buckets = [...document.querySelectorAll('#buckets tbody tr')].map(row => ({\n"
    "  row, platforms: texts(row, '.platform'),\n"
    "  text: texts(row, 'code, p, li, span, .example pre').join('\\n').toLowerCase()}));\n"
    "for (const name of [...new Set(buckets.flatMap(bucket => bucket.platforms))].sort())\n"
    "  platform.add(new Option(name, name));\n"
    "function filter() {\n"
    "  const wanted = words.value.toLowerCase().split(/\\s+/);\n"
    "  for (const {row, platforms, text} of buckets)\n"
    "    row.hidden = !wanted.every(word => text.includes(word)) ||\n"
    "      (platform.value !== '' && !platforms.includes(platform.value)) ||\n"
    "      (!!known?.value && row.className !== known.value);\n"
    "  const count = buckets.filter(bucket => !bucket.row.hidden).length;\n"
    "  document.getElementById('shown').textContent = `${count} of ${buckets.length} buckets`;\n"
    "}\n"
    "document.getElementById('filters').oninput = filter;\n"
    "filter();\n"
    "</script>\n"
    "</html>\n";

/* Control characters and direction overrides are made visible, as in a terminal. */
static void append_text(struct text *out, const char *before, const char *untrusted, const char *after)
{
    struct text visible = {0};
    append_escaped_lines(&visible, untrusted ? untrusted : "");
    text_append(out, before);
    for (size_t i = 0; i + 1 < visible.length; i++) {
        if (strchr("&<>\"'", visible.data[i]))
            text_format(out, "&#%d;", visible.data[i]);
        else
            text_append_bytes(out, &visible.data[i], 1);
    }
    text_append(out, after);
    text_free(&visible);
}

static void append_details(const struct summary *summary, const struct bucket *bucket, struct text *out)
{
    const struct triage_result *example = bucket->example;
    append_text(out, "<details class=\"example\"><summary>Sample report</summary><p>", example->path, "</p>");
    append_text(out, "<pre>", example->report ? example->report : example->cause, "</pre></details>\n");
    text_append(out, "<details><summary>All occurrences</summary><ul>\n");
    vector_each (result, bucket)
        append_text(out, "<li>", result->path, result->has_dump ? "</li>\n" : " (no dump)</li>\n");
    text_append(out, "</ul></details>\n");
    if (!example->finding)
        return;
    struct text issue = {0};
    append_known_issue_json(&issue, summary, bucket);
    append_text(out, "<details><summary>Known Issue JSON</summary>File it in an issue with no other JSON block.<pre>",
                text_string(&issue), "</pre></details>");
    text_free(&issue);
}

static void append_bucket(const struct summary *summary, const struct bucket *bucket, struct text *out,
                          struct arena *arena)
{
    const char *status = bucket_status(summary, bucket);
    text_format(out, "<tr class=\"%s\"><td>%zu</td>", status, bucket->count);
    if (summary->compared_with_known)
        text_format(out, "<td><span class=\"tag %s\">%s</span></td>", bucket->example->finding ? status : "", status);
    text_format(out, "<td><span class=\"tag %s\">", bucket_is_error(bucket) ? "error" : "warning");
    append_text(out, "", bucket_severity(bucket), "</span></td>");
    append_text(out, "<td><code>", bucket->example->signature, "</code>\n");
    append_text(out, "<p>", bucket->example->cause, "</p>\n");
    if (bucket->known)
        append_text(out, "<p>Known as ", bucket->known->name, "</p>\n");
    append_details(summary, bucket, out);
    text_append(out, "</td>\n<td>");
    vector_each (platform, &bucket->platforms)
        append_text(out, "<span class=\"platform\">", *platform, "</span>");
    append_text(out, "</td><td><span>", list_text(&bucket->runtimes, SIZE_MAX, arena), "</span></td>");
    append_text(out, "<td><span>", list_text(&bucket->work_items, WORK_ITEMS_IN_ROW, arena), "</span></td></tr>\n");
}

static void append_table_head(bool with_status, struct text *out)
{
    text_append(out, "<div id=\"filters\">\n"
                     "<input id=\"words\" type=\"search\" placeholder=\"Filter by any text\" aria-label=\"Text\">\n"
                     "<select id=\"platform\" aria-label=\"Platform\"><option value=\"\">All platforms</select>\n");
    if (with_status)
        text_append(out, "<select id=\"known\" aria-label=\"Status\">"
                         "<option value=\"\">New and known<option>new<option>known</select>\n");
    text_format(
        out,
        "<span id=\"shown\" role=\"status\"></span></div>\n<table id=\"buckets\">\n<thead><tr>\n"
        "<th class=\"narrow\"><button>Count</button></th>%s<th class=\"narrow\"><button>Severity</button></th>\n"
        "<th class=\"wide\"><button>Signature and cause</button></th><th><button>Platforms</button></th>\n"
        "<th><button>Runtimes</button></th><th><button>Work items</button></th>\n"
        "</tr></thead>\n<tbody>\n",
        with_status ? "<th class=\"narrow\"><button>Status</button></th>" : "");
}

static void append_left_out(const struct summary *summary, struct text *out, struct arena *arena)
{
    if (summary->failures.count) {
        text_append(out, "<h2>Not analysed</h2>\n<ul>\n");
        vector_each (failure, &summary->failures) {
            append_text(out, "<li><code>", failure->path, "</code>: ");
            append_text(out, "", failure->error, "</li>\n");
        }
        text_append(out, "</ul>\n");
    }
    string_list skipped = skipped_lines(summary, SKIPPED_LISTED, arena);
    text_append(out, skipped.count ? "<h2>Skipped</h2>\n<ul>\n" : "");
    vector_each (line, &skipped)
        append_text(out, "<li>", *line, "</li>\n");
    text_append(out, skipped.count ? "</ul>\n" : "");
    vector_free(&skipped);
}

void format_html(const struct summary *summary, struct text *out)
{
    struct arena arena = {0};
    text_format(out, "%s<h1>Crash triage</h1>\n<p>%s</p>\n", page_start, summary_headline(summary, &arena));
    append_table_head(summary->compared_with_known, out);
    vector_each (bucket, &summary->buckets)
        append_bucket(summary, bucket, out, &arena);
    text_append(out, "</tbody>\n</table>\n");
    append_left_out(summary, out, &arena);
    text_append(out, page_end);
    arena_free(&arena);
}
