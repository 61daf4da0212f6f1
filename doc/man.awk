# Turns the Markdown that doc/ uses into a manual page. POSIX awk.
#
#   awk -v name=NAME -v section=N -v purpose=TEXT -v version=V -f man.awk FILE...
#
# The first file's second-level headings become sections. Each further file is one section.
# A table becomes a tagged list, which fits a terminal of any width.

function replace_all(text, old, new,    result, at) {
    while ((at = index(text, old)) > 0) {
        result = result substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return result text
}

function literal(text) {
    text = replace_all(text, "\\", "\\e")
    text = replace_all(text, "-", "\\-")
    text = replace_all(text, "'", "\\(aq")
    text = replace_all(text, "`", "\\(ga")
    text = replace_all(text, "~", "\\(ti")
    return replace_all(text, "^", "\\(ha")
}

function prose(text) {
    text = replace_all(text, "\\", "\\e")
    while (match(text, /\*\*/)) {
        is_strong = !is_strong
        text = substr(text, 1, RSTART - 1) (is_strong ? "\\fI" : "\\fR") substr(text, RSTART + 2)
    }
    return text
}

# A link keeps its words, and names its file unless that is part of this page.
function without_links(text,    link, words, file) {
    while (match(text, /\[[^][]+\]\([^ ()]+\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 1)
        words = substr(link, 1, index(link, "](") - 1)
        file = substr(link, length(words) + 3)
        sub(/[#)].*/, "", file)
        if (file ~ /^[a-z-]+\.md$/ && !(file in is_included) && words != file)
            words = words " (doc/" file ")"
        text = substr(text, 1, RSTART - 1) words substr(text, RSTART + RLENGTH)
    }
    return text
}

# Code and emphasis may run on into the next line.
function styled(text,    parts, count, i, result) {
    count = split(without_links(text), parts, "`")
    for (i = 1; i <= count; i++) {
        if (i > 1) {
            is_code = !is_code
            result = result (is_code ? "\\fB\\%" : is_strong ? "\\fI" : "\\fR")
        }
        result = result (is_code ? literal(parts[i]) : prose(parts[i]))
    }
    return result
}

function print_text(text) {
    print (text ~ /^[.']/ ? "\\&" : "") text
}

function trimmed(text) {
    gsub(/^ +| +$/, "", text)
    return text
}

function heading(macro, text) {
    gsub(/[`"]/, "", text)
    print macro " \"" (macro == ".SH" ? toupper(text) : text) "\""
    has_section = 1
    has_text = wants_break = 0
}

function begin_block(macro) {
    if (!has_section)
        heading(".SH", "Description")
    if (macro != ".PP" || wants_break)
        print macro
    wants_break = 0
    has_text = 1
}

function table_row(line,    cells, count, i, written) {
    count = split(replace_all(line, "\\|", SUBSEP), cells, "|") - 1
    for (i = 2; i <= count; i++)
        cells[i] = trimmed(replace_all(cells[i], SUBSEP, "|"))
    if (++rows == 1)
        for (i = 2; i <= count; i++)
            titles[i] = cells[i]
    if (rows <= 2)
        return
    begin_block(".TP")
    print_text(styled((cells[2] ~ /^[0-9]+$/ ? titles[2] " " : "") cells[2]))
    for (i = 3; i <= count; i++) {
        if (cells[i] == "")
            continue
        if (written++)
            print ".br"
        print_text(styled((count > 3 ? titles[i] ": " : "") cells[i]))
    }
}

BEGIN {
    for (argument = 1; argument < ARGC; argument++) {
        base_name = ARGV[argument]
        sub(/.*\//, "", base_name)
        is_included[base_name] = 1
    }
    print ".TH " toupper(name) " " section " \"\" \"spconvert " version "\""
    print ".nh\n.ad l\n.SH NAME"
    print literal(name) " \\- " purpose
}

FNR == 1 { files++ }

/^ *```/ {
    is_example = !is_example
    if (is_example)
        begin_block(".PP")
    print is_example ? ".RS 4\n.nf" : ".fi\n.RE"
    wants_break = !is_example
    next
}

is_example { print_text(literal($0)); next }

/^\|/ { table_row($0); next }

{ rows = 0 }

/^ *$/ { wants_break = has_text; next }

/^#+ / {
    level = length($1) + (files > 1)
    if (level > 1)
        heading(level == 2 ? ".SH" : ".SS", substr($0, length($1) + 2))
    next
}

/^ *(-|[0-9]+\.) / {
    begin_block(".IP " ($1 == "-" ? "\\(bu 2" : $1 " 4"))
    sub(/^ *[^ ]+ /, "")
}

{
    begin_block(".PP")
    print_text(styled(trimmed($0)))
}
