#include "gather.h"

void gathering_init(gathering *inputs, const arguments *args, spc_merger *merger)
{
    *inputs = (gathering){args, merger, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void gathering_free(gathering *inputs)
{
    pthread_mutex_destroy(&inputs->lock);
    pthread_cond_destroy(&inputs->turn_changed);
}

static spc_error *add(const gathering *inputs, size_t index, const spc_spool *spool)
{
    bool begins_new_side = inputs->args->compare && index == inputs->args->base_count;
    spc_error *error = begins_new_side ? spc_merger_end_base(inputs->merger) : NULL;
    return error ? error : spc_merger_add(inputs->merger, spool);
}

spc_error *gather(gathering *inputs, size_t index, const spc_spool *spool)
{
    pthread_mutex_lock(&inputs->lock);
    while (inputs->turn != index)
        pthread_cond_wait(&inputs->turn_changed, &inputs->lock);
    spc_error *error = spool && !inputs->has_failed ? add(inputs, index, spool) : NULL;
    inputs->has_failed |= !spool || error;
    inputs->turn++;
    pthread_cond_broadcast(&inputs->turn_changed);
    pthread_mutex_unlock(&inputs->lock);
    return error;
}
