/*
 * A flame graph as a plain image, with its root on top. A comparison's two sides stand next to each
 * other on one scale, so that removed code can be seen as well as added code.
 */
#include "base/print.h"
#include "export/report/figures.h"
#include "export/report/graph.h"
#include "export/report/overview.h"
#include "export/report/reports.h"
#include "export/svg/labels.h"

enum {
    IMAGE_WIDTH = 1200,
    MARGIN = 12,
    GRAPH_WIDTH = IMAGE_WIDTH - 2 * MARGIN,
    GAP_BETWEEN_SIDES = 12,
    ROW_HEIGHT = 18,
    FONT_SIZE = 12,
    TITLE_SIZE = 17,
    PADDING = 4,
    NARROWEST_BOX = 1,
    NARROWEST_LABEL = 28,
    MOST_WARNINGS = 3
};

struct color {
    double hue, saturation, lightness;
};

struct legend_entry {
    const char *name;
    struct color color;
};

/* The same as in html/page/colors.js. */
static const struct legend_entry kind_looks[SPC_BOX_KINDS] = {
    [SPC_BOX_USER] = {"User", {36, 88, 74}},        [SPC_BOX_KERNEL] = {"Kernel", {8, 78, 74}},
    [SPC_BOX_JIT] = {"JIT", {112, 45, 74}},         [SPC_BOX_PYTHON] = {"Python", {268, 62, 74}},
    [SPC_BOX_MARKER] = {"No code", {220, 8, 74}},   [SPC_BOX_WAITING] = {"Waiting", {214, 76, 74}},
    [SPC_BOX_INLINED] = {"Inlined", {178, 45, 74}},
};
static const struct legend_entry grew = {"Grew", {24, 92, 62}}, shrank = {"Shrank", {210, 92, 62}};
static const struct legend_entry noise = {"Within noise", {210, 0, 90}};
static const struct legend_entry crowd = {"Too narrow to draw", {215, 14, 83}};

/* The children of the open box of one depth: where the next one goes, and those left out. */
struct level {
    double x;
    double crowd_weight;
    uint64_t crowd_count;
};

struct painter {
    spc_sink *sink;
    const spc_diff *diff; /* Or NULL. */
    const spc_event_def *event;
    uint64_t samples;
    spc_overview overview;
    spc_call_tree tree;
    spc_graph graph;
    SPC_VEC(struct level) levels;
    spc_buffer text;
    double scale; /* Pixels for a unit of weight. */
    double top;   /* Of what comes next. */
    bool has_kind[SPC_BOX_KINDS];
};

static void put_number(spc_buffer *out, const char *lead, double value)
{
    uint64_t tenths = (uint64_t)(SPC_MAX(value, 0) * 10 + 0.5);
    spc_buffer_text(out, lead);
    uint8_t *at = spc_buffer_room(out, SPC_FRACTION_MAX);
    if (at)
        spc_buffer_commit(out, spc_fraction_put(at, tenths / 10, tenths % 10, 1));
}

/* As "#rrggbb", since slide programs read no other notation. */
static void put_color(spc_buffer *out, struct color color)
{
    static const double offsets[] = {0, 8, 4};
    double lightness = color.lightness / 100, rgb = 1;
    double reach = color.saturation / 100 * SPC_MIN(lightness, 1 - lightness);
    for (size_t i = 0; i < SPC_COUNT(offsets); i++) {
        double sector = offsets[i] + color.hue / 30;
        sector -= sector >= 12 ? 12 : 0;
        double slope = SPC_MIN(SPC_MIN(sector - 3, 9 - sector), 1);
        rgb = rgb * 256 + (int)(255 * (lightness - reach * SPC_MAX(slope, -1)) + 0.5);
    }
    size_t start = out->size;
    spc_buffer_hex(out, (uint64_t)rgb);
    if (!out->failed)
        out->data[start] = '#'; /* Over the leading 1, which kept the zeros after it. */
}

static void put_rectangle(spc_buffer *out, double x, double y, double width, double height,
                          struct color color)
{
    put_number(out, "<rect x=\"", x);
    put_number(out, "\" y=\"", y);
    put_number(out, "\" width=\"", width);
    put_number(out, "\" height=\"", height);
    spc_buffer_text(out, "\" fill=\"");
    put_color(out, color);
    spc_buffer_text(out, "\"/>");
}

static void open_text(spc_buffer *out, double x, double row_top, const char *attributes)
{
    put_number(out, "<text x=\"", x);
    put_number(out, "\" y=\"", row_top + 13);
    spc_buffer_byte(out, '"');
    spc_buffer_text(out, attributes);
    spc_buffer_byte(out, '>');
}

/* Joins texts up to a NULL. The result lasts until the next call. */
static const char *join(struct painter *painter, const char *const *parts)
{
    painter->text.size = 0;
    for (; *parts; parts++)
        spc_buffer_clean_text(&painter->text, *parts, strlen(*parts));
    return painter->text.failed || !painter->text.size ? "" : (const char *)painter->text.data;
}

#define JOIN(painter, ...) join(painter, (const char *const[]){__VA_ARGS__, NULL})

static spc_box_kind kind_of(const struct painter *painter, const spc_graph_node *node)
{
    return node->is_inlined ? SPC_BOX_INLINED : painter->graph.functions.items[node->function].kind;
}

static const char *name_of(const struct painter *painter, const spc_graph_node *node)
{
    return node->depth ? painter->graph.functions.items[node->function].name : "All";
}

static struct color color_of(const struct painter *painter, const spc_graph_node *node)
{
    double base = node->total[SPC_BASE], weight = node->total[SPC_NEW];
    if (painter->diff ? !node->is_significant : !node->depth)
        return noise.color;
    if (painter->diff) {
        double size = 2 * (1 - SPC_MIN(base, weight) / SPC_MAX(base, weight));
        struct color color = weight > base ? grew.color : shrank.color;
        color.lightness += 20 * (1 - SPC_MIN(size, 1));
        return color;
    }
    uint32_t hash = 2166136261;
    for (const char *at = name_of(painter, node); *at; at++)
        hash = (hash ^ (uint8_t)*at) * 16777619;
    double shade = ((hash >> 8) % 17) / 2.0 - 4;
    struct color color = kind_looks[kind_of(painter, node)].color;
    return (struct color){color.hue + shade, color.saturation, color.lightness + shade};
}

static const char *figures_of(struct painter *painter, const spc_graph_node *node)
{
    double base = node->total[SPC_BASE], weight = node->total[SPC_NEW];
    spc_figure amount = spc_weight_figure(painter->event, weight);
    if (!painter->diff)
        return JOIN(painter, amount.text, " (",
                    spc_share_figure(weight, painter->graph.total[SPC_NEW]).text, ")");
    return JOIN(painter, "base ", spc_weight_figure(painter->event, base).text, ", new ",
                amount.text, " (", spc_change_figure(base, weight).text,
                node->is_significant ? ")" : ", within noise)");
}

static void put_label(struct painter *painter, const spc_graph_node *node, int side, double x,
                      double y)
{
    spc_buffer *out = &painter->sink->buffer;
    double width = node->total[side] * painter->scale, room = (width - 2 * PADDING) / FONT_SIZE;
    bool is_side = painter->diff && !node->depth;
    const char *name = is_side ? spc_side_name(side) : name_of(painter, node);
    open_text(out, x + PADDING, y, is_side ? " font-weight=\"bold\"" : "");
    spc_svg_name(out, name, room);
    spc_buffer_text(out, "</text>");
    spc_figure amount = spc_weight_figure(painter->event, node->total[side]);
    const char *figures = painter->diff ? amount.text : figures_of(painter, node);
    if (spc_svg_width(name) + spc_svg_width(figures) + 2 > room)
        return;
    open_text(out, x + width - PADDING, y, " text-anchor=\"end\" fill=\"#444\"");
    spc_svg_text(out, figures);
    spc_buffer_text(out, "</text>");
}

static void put_box(struct painter *painter, const spc_graph_node *node, int side, double x)
{
    spc_buffer *out = &painter->sink->buffer;
    double width = node->total[side] * painter->scale, y = painter->top + node->depth * ROW_HEIGHT;
    spc_buffer_text(out, "<g><title>");
    spc_svg_text(out, name_of(painter, node));
    spc_buffer_byte(out, '\n');
    spc_svg_text(out, figures_of(painter, node));
    if (node->depth && *painter->graph.functions.items[node->function].module) {
        spc_buffer_byte(out, '\n');
        spc_svg_text(out, JOIN(painter, painter->graph.functions.items[node->function].module));
    }
    spc_buffer_text(out, "</title>");
    put_rectangle(out, x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1,
                  color_of(painter, node));
    if (width >= NARROWEST_LABEL)
        put_label(painter, node, side, x, y);
    spc_buffer_text(out, "</g>\n");
}

/* Ends the deepest level with one box for all that were too narrow. */
static void close_level(struct painter *painter)
{
    spc_buffer *out = &painter->sink->buffer;
    const struct level *level = &painter->levels.items[--painter->levels.count];
    if (level->crowd_weight * painter->scale < NARROWEST_BOX)
        return;
    spc_buffer_text(out, "<g><title>");
    spc_svg_text(out, JOIN(painter, spc_count_figure(level->crowd_count).text, " narrow boxes: ",
                           spc_weight_figure(painter->event, level->crowd_weight).text));
    spc_buffer_text(out, "</title>");
    put_rectangle(out, level->x, painter->top + (double)painter->levels.count * ROW_HEIGHT,
                  level->crowd_weight * painter->scale, ROW_HEIGHT - 1, crowd.color);
    spc_buffer_text(out, "</g>\n");
}

static spc_error *put_side(struct painter *painter, int side, double x)
{
    SPC_TRY(SPC_VEC_PUSH(&painter->levels, (struct level){x}));
    for (size_t i = 0; i < painter->graph.nodes.count; i++) {
        const spc_graph_node found = spc_graph_node_at(&painter->graph, i), *node = &found;
        if (node->depth >= painter->levels.count)
            continue;
        while (node->depth + 1 < painter->levels.count)
            close_level(painter);
        struct level *level = &painter->levels.items[node->depth];
        double width = node->total[side] * painter->scale, left = level->x;
        if (width < NARROWEST_BOX) {
            level->crowd_weight += node->total[side];
            level->crowd_count += node->total[side] > 0;
            continue;
        }
        put_box(painter, node, side, left);
        level->x += width;
        SPC_TRY(SPC_VEC_PUSH(&painter->levels, (struct level){left}));
        SPC_TRY(spc_sink_poll(painter->sink));
    }
    while (painter->levels.count)
        close_level(painter);
    return NULL;
}

/* Returns the number of rows, with one for the narrow boxes below the last. */
static uint32_t survey(struct painter *painter)
{
    uint32_t depth = 0;
    for (size_t i = 0; i < painter->graph.nodes.count; i++) {
        const spc_graph_node found = spc_graph_node_at(&painter->graph, i), *node = &found;
        double weight = SPC_MAX(node->total[SPC_BASE], node->total[SPC_NEW]);
        if (!node->depth || weight * painter->scale < NARROWEST_BOX)
            continue;
        depth = SPC_MAX(depth, node->depth);
        painter->has_kind[kind_of(painter, node)] = true;
    }
    return depth + 2;
}

/* It leaves a margin for a fallback font, such as DejaVu Sans, that is wider than estimated. */
#define HEADER_ROOM (0.92 * GRAPH_WIDTH)

static void put_line(struct painter *painter, spc_buffer *out, const char *text,
                     const char *attributes)
{
    if (!*text)
        return;
    open_text(out, MARGIN, painter->top, attributes);
    spc_svg_fitted(out, text, HEADER_ROOM / FONT_SIZE);
    spc_buffer_text(out, "</text>\n");
    painter->top += ROW_HEIGHT;
}

static double put_legend_entry(spc_buffer *out, const struct legend_entry *entry, double x,
                               double y)
{
    put_rectangle(out, x, y + 4, 10, 10, entry->color);
    open_text(out, x + 14, y, " fill=\"#555\"");
    spc_buffer_text(out, entry->name);
    spc_buffer_text(out, "</text>\n");
    return x + 28 + spc_svg_width(entry->name) * FONT_SIZE;
}

static void put_legend(struct painter *painter, spc_buffer *out)
{
    static const struct legend_entry *const changes[] = {&grew, &shrank, &noise};
    double x = MARGIN;
    for (size_t i = 0; painter->diff && i < SPC_COUNT(changes); i++)
        x = put_legend_entry(out, changes[i], x, painter->top);
    for (int kind = 0; !painter->diff && kind < SPC_BOX_KINDS; kind++)
        if (painter->has_kind[kind])
            x = put_legend_entry(out, &kind_looks[kind], x, painter->top);
    put_legend_entry(out, &crowd, x, painter->top);
    painter->top += ROW_HEIGHT + 6;
}

static void put_extent(struct painter *painter, spc_buffer *out)
{
    const spc_event_def *event = painter->event;
    if (painter->diff)
        JOIN(painter, event->name, ", mean of a run · ", painter->overview.subtitle);
    else
        JOIN(painter, spc_weight_figure(event, (double)painter->tree.weight).text, " of ",
             event->name, " in ", spc_count_figure(painter->samples).text,
             event->kind == SPC_EVENT_OFF_CPU ? " wait" : " sample", spc_plural(painter->samples),
             " · ", painter->overview.subtitle);
    SPC_VEC_EACH (quality, &painter->overview.quality) {
        spc_buffer_text(&painter->text, " · ");
        spc_buffer_clean_text(&painter->text, quality->text, strlen(quality->text));
    }
    if (!painter->text.failed)
        put_line(painter, out, (const char *)painter->text.data, " fill=\"#555\"");
}

static void put_header(struct painter *painter, spc_buffer *out)
{
    const spc_overview *overview = &painter->overview;
    painter->top = MARGIN;
    open_text(out, MARGIN, painter->top, " font-size=\"17\" font-weight=\"bold\"");
    spc_svg_fitted(out, overview->title, 0.9 * HEADER_ROOM / TITLE_SIZE);
    spc_buffer_text(out, "</text>\n");
    painter->top += ROW_HEIGHT + 4;
    put_line(painter, out, overview->verdict, " font-size=\"14\" font-weight=\"bold\"");
    put_line(painter, out, overview->gate, "");
    put_extent(painter, out);
    SPC_VEC_EACH (fact, &overview->facts)
        if (fact->is_key)
            put_line(painter, out, JOIN(painter, fact->name, ": ", fact->value), " fill=\"#555\"");
    size_t count = overview->warnings.count;
    for (size_t i = 0; i < SPC_MIN(count, MOST_WARNINGS + 1); i++)
        put_line(painter, out,
                 i < MOST_WARNINGS
                     ? JOIN(painter, "Warning: ", overview->warnings.items[i]->message)
                     : JOIN(painter, "Further warnings: ", spc_count_figure(count - i).text),
                 " fill=\"#714b00\"");
    put_legend(painter, out);
}

static spc_error *put_image(struct painter *painter, spc_buffer *header)
{
    spc_buffer *out = &painter->sink->buffer;
    const double *totals = painter->graph.total;
    double gap = painter->diff ? GAP_BETWEEN_SIDES : 0, sum = totals[SPC_BASE] + totals[SPC_NEW];
    painter->scale = sum > 0 ? (GRAPH_WIDTH - gap) / sum : 0;
    uint32_t rows = survey(painter);
    put_header(painter, header);
    SPC_TRY(spc_buffer_check(header));
    double height = painter->top + rows * ROW_HEIGHT;
    put_number(out, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"", IMAGE_WIDTH);
    put_number(out, "\" height=\"", height);
    put_number(out, "\" viewBox=\"0 0 ", IMAGE_WIDTH);
    put_number(out, " ", height);
    put_number(out, "\" font-size=\"", FONT_SIZE);
    spc_buffer_text(out, "\" font-family=\"Helvetica, Arial, 'Liberation Sans', sans-serif\" "
                         "fill=\"#1b1f24\">\n");
    put_rectangle(out, 0, 0, IMAGE_WIDTH, height, (struct color){.lightness = 100});
    spc_buffer_append(out, header->data, header->size);
    SPC_TRY(put_side(painter, SPC_BASE, MARGIN));
    SPC_TRY(put_side(painter, SPC_NEW, MARGIN + totals[SPC_BASE] * painter->scale + gap));
    spc_buffer_text(out, "</svg>\n");
    return spc_buffer_check(&painter->text);
}

static spc_error *gather(struct painter *painter, const spc_view *view)
{
    uint32_t event = painter->diff ? painter->diff->event : view->main_event;
    painter->event = &view->model->events.items[event];
    painter->samples = view->events[event].samples;
    SPC_TRY(spc_overview_init(&painter->overview, view, painter->diff));
    if (painter->diff)
        return spc_graph_of_diff(&painter->graph, painter->diff);
    SPC_TRY(spc_call_tree_init(&painter->tree, view));
    SPC_TRY(spc_weigh_event(&painter->tree, event, false));
    return spc_graph_of_tree(&painter->graph, &painter->tree);
}

static spc_error *export_image(const spc_view *view, const spc_diff *diff, spc_sink *sink)
{
    struct painter painter = {.sink = sink, .diff = diff};
    spc_buffer header = {0};
    spc_error *error = gather(&painter, view);
    if (!error)
        error = put_image(&painter, &header);
    spc_buffer_free(&header);
    spc_overview_free(&painter.overview);
    spc_call_tree_free(&painter.tree);
    spc_graph_free(&painter.graph);
    SPC_VEC_FREE(&painter.levels);
    spc_buffer_free(&painter.text);
    return error;
}

spc_error *spc_export_svg(const spc_view *view, spc_sink *sink)
{
    return export_image(view, NULL, sink);
}

spc_error *spc_compare_svg(const spc_diff *diff, spc_sink *sink)
{
    return export_image(diff->view, diff, sink);
}
