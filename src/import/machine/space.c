#include "import/machine/space.h"

#include "base/hash.h"

/* The functions that take and return nodes pass on one reference to each. */
typedef struct spc_space_node {
    spc_mapping mapping;
    struct spc_space_node *left, *right;
    uint32_t priority;
    uint32_t references;
} node;

static node *retain(node *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

static void release(spc_space_pool *pool, node *tree)
{
    while (tree && --tree->references == 0) {
        node *right = tree->right;
        release(pool, tree->left);
        tree->right = pool->free_nodes;
        pool->free_nodes = tree;
        tree = right;
    }
}

static node *allocate(spc_space_pool *pool)
{
    node *fresh = pool->free_nodes;
    if (fresh)
        pool->free_nodes = fresh->right;
    else
        fresh = spc_arena_alloc(&pool->arena, 1, sizeof *fresh);
    pool->failed |= !fresh;
    return fresh;
}

static node *create(spc_space_pool *pool, spc_mapping mapping)
{
    /* Seeded by an address, so that no input can be made to build a deep tree. */
    uint64_t priority = spc_hash_u64(++pool->random + (uintptr_t)pool);
    node *fresh = allocate(pool);
    if (fresh)
        *fresh = (node){mapping, NULL, NULL, (uint32_t)priority, 1};
    return fresh;
}

/* Returns the node, or a copy if it is shared. */
static node *unshare(spc_space_pool *pool, node *tree)
{
    if (!tree || tree->references == 1)
        return tree;
    tree->references--;
    node *copy = allocate(pool);
    if (copy)
        *copy = (node){tree->mapping, retain(tree->left), retain(tree->right), tree->priority, 1};
    return copy;
}

/* Parts the mappings that start before `key`, or at it if `inclusive`, from the others. */
static void split(spc_space_pool *pool, node *tree, uint64_t key, bool inclusive, node **before,
                  node **after)
{
    while ((tree = unshare(pool, tree))) {
        if (tree->mapping.start < key || (inclusive && tree->mapping.start == key)) {
            *before = tree;
            before = &tree->right;
            tree = tree->right;
        } else {
            *after = tree;
            after = &tree->left;
            tree = tree->left;
        }
    }
    *before = *after = NULL;
}

static node *join(spc_space_pool *pool, node *low, node *high)
{
    node *root = NULL, **link = &root;
    while (low && high) {
        bool low_leads = low->priority > high->priority;
        node *top = *link = unshare(pool, low_leads ? low : high);
        if (!top)
            return NULL;
        link = low_leads ? &top->right : &top->left;
        *(low_leads ? &low : &high) = *link;
    }
    *link = low ? low : high;
    return root;
}

spc_error *spc_space_map(spc_space_pool *pool, spc_space *space, const spc_mapping *mapping)
{
    node *middle = create(pool, *mapping);
    const spc_mapping *head = spc_space_find(*space, mapping->start);
    const spc_mapping *tail = spc_space_find(*space, mapping->last);
    uint64_t first_replaced = head ? head->start : mapping->start;
    if (head && head->start < mapping->start) {
        spc_mapping kept = *head;
        kept.last = mapping->start - 1;
        middle = join(pool, create(pool, kept), middle);
    }
    if (tail && tail->last > mapping->last) {
        spc_mapping kept = *tail;
        kept.start = mapping->last + 1;
        kept.offset += kept.start - tail->start;
        middle = join(pool, middle, create(pool, kept));
    }
    node *before, *rest, *replaced, *after;
    split(pool, space->root, first_replaced, false, &before, &rest);
    split(pool, rest, mapping->last, true, &replaced, &after);
    release(pool, replaced);
    space->root = join(pool, join(pool, before, middle), after);
    return pool->failed ? spc_no_memory() : NULL;
}

const spc_mapping *spc_space_overlap(spc_space space, uint64_t start, uint64_t last)
{
    const node *tree = space.root;
    while (tree && (last < tree->mapping.start || start > tree->mapping.last))
        tree = last < tree->mapping.start ? tree->left : tree->right;
    return tree ? &tree->mapping : NULL;
}

const spc_mapping *spc_space_find(spc_space space, uint64_t address)
{
    return spc_space_overlap(space, address, address);
}

spc_space spc_space_share(spc_space space)
{
    return (spc_space){retain(space.root)};
}

void spc_space_clear(spc_space_pool *pool, spc_space *space)
{
    release(pool, space->root);
    space->root = NULL;
}
