/* The file that holds a durable edition. docs/sharing.md describes the format. Errors here give a
 * cause alone, and the caller says which array it was. */
#pragma once

#include "store/edition.h"

/* Fails with the cause in errno. */
#define fail_disk(err) (error_from_disk(err), AD_STORAGE_ERROR)
void error_from_disk(ad_error *err);

uint64_t stored_file_cost(uint64_t file_bytes); /* what a file is charged; never 0 */

/* Writes a loaded edition to an empty file and syncs it. Charges its size to the owner first. */
ad_status stored_file_write(tenant *t, int file, edition *e, ad_error *err);

/* Reads and checks the header, and gives an edition that is not loaded and not charged. */
ad_status stored_file_describe(int file, account *owner, edition **out, ad_error *err);

/* Reads and checks the data of the file that `e` was described from. The caller gets an array of
 * frozen storages, charged to the edition's owner. */
ad_status stored_file_load(tenant *t, int file, const edition *e, storage ***out, ad_error *err);
