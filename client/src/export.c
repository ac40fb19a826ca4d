/* Handing device memory to a process that has a CUDA context of its own. */
#include <string.h>

#include "client.h"

static ad_array *whole_view(const ad_array *x) {
    int axes[AD_MAX_RANK];
    for (int axis = 0; axis < AD_MAX_RANK; axis++)
        axes[axis] = axis;
    return ad_permute(x, x->desc.rank, axes);
}

static ad_status export_locked(const ad_array *x, ad_exported *exported, ad_error *err) {
    Arrayd__Export message = {PROTOBUF_C_MESSAGE_INIT(&arrayd__export__descriptor), x->handle};
    TRY(link_call_for_descriptor(x->client, REQUEST(EXPORT_STORAGE, export_storage, &message),
                                 &exported->descriptor, &exported->bytes, err));
    x->backing->shared = x->backing->exported = true;
    if (desc_size(&x->desc) > 0)
        exported->offset = (size_t)x->desc.offset * ad_dtype_size(x->desc.dtype);
    return AD_OK;
}

ad_array *ad_export(const ad_array *x, ad_exported *exported) {
    if (exported) *exported = (ad_exported){.descriptor = -1};
    if (!x || !exported) return report_null("export"), NULL;
    ad_info info;
    if (ad_get_info(x->client, &info) != AD_OK) return NULL;
    memcpy(exported->gpu_uuid, info.gpu_uuid, sizeof info.gpu_uuid);
    exported->on_gpu =
        memcmp(info.gpu_uuid, (uint8_t[sizeof info.gpu_uuid]){0}, sizeof info.gpu_uuid) != 0;

    const bool copies = x->desc.read_only && x->desc.placement == AD_DEVICE;
    ad_array *held = copies ? ad_copy(x, AD_ROW_MAJOR) : whole_view(x);
    if (!held) return NULL;
    ad_error err;
    client_lock(x->client);
    ad_status status = array_begin(held, &err);
    if (status == AD_OK) status = export_locked(held, exported, &err);
    if (finish(x->client, status, "export", &err) == AD_OK) return held;
    ad_release(held);
    return NULL;
}
