#include "runtime/storage/catalog.h"

#include <stdlib.h>
#include <strings.h>

#include "runtime/storage/matrix.h"

typedef struct {
  COLI_ARRAY(char *) names;
  ColiError *error;
} ShardNames;

static bool add_name(ShardNames *shards, const char *name) {
  char **slot = COLI_PUSH(&shards->names, shards->error);
  return slot && (*slot = coli_format(shards->error, "%s", name));
}

static bool add_if_shard(void *shards, const char *name) {
  const char *extension = strrchr(name, '.');
  // macOS leaves "._NAME" files beside those that it copies to other file systems.
  bool is_shard = name[0] != '.' && extension && strcasecmp(extension, ".safetensors") == 0;
  return !is_shard || add_name(shards, name);
}

static bool add_indexed(ShardNames *shards, const char *path) {
  ColiJsonDocument index;
  bool ok = coli_json_load(&index, path, COLI_MAX_HEADER_BYTES, shards->error);
  const ColiJson *map = ok ? coli_json_member(index.values.items, "weight_map") : NULL;
  ok = map && map->type == COLI_JSON_OBJECT;
  if (ok) {
    COLI_JSON_EACH(file, map) {
      ok = ok && file->type == COLI_JSON_STRING && !strpbrk(file->string, "/\\") && add_name(shards, file->string);
    }
  }
  coli_json_free(&index);
  return ok || coli_fail(shards->error, COLI_ERROR_FORMAT,
                         "%s: weight_map must map tensors to files in the same folder. Download it again.", path);
}

static int by_text(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }
static int by_name(const void *a, const void *b) {
  return strcmp(((const ColiTensor *)a)->name, ((const ColiTensor *)b)->name);
}

// Where shards are looked for: `within` each of the model's folders, in order.
typedef struct {
  const ColiDrives *drives;
  const char *within; // a subfolder, or NULL
} Search;

// The path of a file on one drive. With no name, that of the folder.
static char *path_on(const Search *search, int drive, const char *name, ColiError *error) {
  return coli_format(error, "%s%s%s%s%s", search->drives->items[drive].folder, search->within ? "/" : "",
                     search->within ? search->within : "", *name ? "/" : "", name);
}

// The first path of that name that exists, or NULL.
static char *find_path(const Search *search, const char *name, int *drive, ColiError *error) {
  for (*drive = 0; *drive < search->drives->first_mirror; ++*drive) {
    char *path = path_on(search, *drive, name, error);
    if (!path || coli_file_exists(path)) return path;
    free(path);
  }
  return NULL;
}

static bool list_shards(const Search *search, ShardNames *shards) {
  for (int drive = 0; drive < search->drives->first_mirror && coli_ok(shards->error); drive++) {
    char *folder = path_on(search, drive, "", shards->error);
    if (folder && (!search->within || coli_file_exists(folder)))
      coli_folder_list(folder, add_if_shard, shards, shards->error);
    free(folder);
  }
  return coli_ok(shards->error);
}

static bool read_shard(ColiCatalog *catalog, const Search *search, const char *folder, const char *name,
                       ColiError *error) {
  int drive;
  char *path = find_path(search, name, &drive, error);
  if (!path)
    return coli_fail(error, COLI_ERROR_IO, "The shard %s/%s is missing%s. Download it again.", folder, name,
                     search->drives->first_mirror > 1 ? ", and no folder of COLI_MODEL_DIRS has it" : "");
  bool ok = coli_safetensors_read(catalog, path, error);
  free(path);
  if (!ok) return false;
  ColiShard *shard = &catalog->shards.items[catalog->shards.count - 1];
  shard->drive = drive;
  shard->name = shard->file->path + strlen(search->drives->items[drive].folder) + 1;
  return true;
}

static bool read_shards(ColiCatalog *catalog, const Search *search, const char *folder, ShardNames *shards,
                        ColiError *error) {
  char **names = shards->names.items;
  if (names) qsort(names, (size_t)shards->names.count, sizeof *names, by_text);
  for (int64_t i = 0; i < shards->names.count; i++) {
    if (i > 0 && strcmp(names[i - 1], names[i]) == 0) continue;
    if (!read_shard(catalog, search, folder, names[i], error)) return false;
  }
  return catalog->tensors.count > 0 ||
         coli_fail(error, COLI_ERROR_IO,
                   "%s has no weights: model.safetensors, or its shards, are missing. Download them there.", folder);
}

static bool sort_unique(ColiCatalog *catalog, ColiError *error) {
  ColiTensor *tensors = catalog->tensors.items;
  qsort(tensors, (size_t)catalog->tensors.count, sizeof *tensors, by_name);
  for (int64_t i = 1; i < catalog->tensors.count; i++) {
    if (by_name(&tensors[i - 1], &tensors[i]) != 0) continue;
    return coli_fail(error, COLI_ERROR_FORMAT, "Tensor %.300s is in both %s and %s. Move the stray file away.",
                     tensors[i].name, tensors[i - 1].file->path, tensors[i].file->path);
  }
  return true;
}

static void apply_stamps(ColiCatalog *catalog) {
  for (int64_t i = 0; i < catalog->shards.count; i++) {
    const ColiShard *shard = &catalog->shards.items[i];
    if (!shard->stamps.values.items) continue;
    COLI_JSON_EACH(stamp, shard->stamps.values.items) {
      ColiTensor *tensor = coli_catalog_find(catalog, stamp->key);
      if (tensor && stamp->type == COLI_JSON_STRING) tensor->stamp = stamp->string;
    }
  }
}

// `folder` has the index, if there is one.
static bool open_folder(ColiCatalog *catalog, const Search *search, const char *folder, ColiError *error) {
  ShardNames shards = {.error = error};
  char *index = coli_format(error, "%s/model.safetensors.index.json", folder);
  bool ok = index && (coli_file_exists(index) ? add_indexed(&shards, index) : list_shards(search, &shards));
  ok = ok && read_shards(catalog, search, folder, &shards, error) && sort_unique(catalog, error);
  for (int64_t i = 0; i < shards.names.count; i++) free(shards.names.items[i]);
  free(shards.names.items);
  free(index);
  if (ok) apply_stamps(catalog);
  return ok;
}

bool coli_catalog_open(ColiCatalog *catalog, const char *folder, const ColiDriveOptions *drives, ColiError *error) {
  catalog->folder = folder;
  coli_os_raise_file_limit();
  return coli_drives_init(&catalog->drives, folder, drives, error) &&
         open_folder(catalog, &(Search){&catalog->drives, NULL}, folder, error);
}

// Absent files leave the document empty.
static const ColiJson *load_optional(ColiJsonDocument *document, const char *folder, const char *file,
                                     ColiError *error) {
  *document = (ColiJsonDocument){0};
  char *path = coli_format(error, "%s/%s", folder, file);
  bool loaded = path && coli_file_exists(path) && coli_json_load(document, path, COLI_MAX_HEADER_BYTES, error);
  free(path);
  return loaded ? document->values.items : NULL;
}

// A folder with an index is still being written until that says otherwise.
static bool is_complete(const char *folder, ColiError *error) {
  ColiJsonDocument document;
  const ColiJson *index = load_optional(&document, folder, "index.json", error),
                 *complete = coli_json_member(index, "complete"), *version = coli_json_member(index, "version");
  int64_t number;
  if (version && !coli_json_integer(version, 1, 1, &number))
    coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s/index.json: only version 1 is implemented. Move the folder away.",
              folder);
  bool usable = !index || (complete && complete->type == COLI_JSON_BOOL && complete->number != 0);
  coli_json_free(&document);
  return usable && coli_ok(error);
}

// `catalog` takes over the shards of `newer`.
static void replace_tensors(ColiCatalog *catalog, ColiCatalog *newer, ColiError *error) {
  for (int64_t i = 0; i < newer->tensors.count; i++) {
    const char *name = newer->tensors.items[i].name;
    ColiTensor *older = coli_catalog_find(catalog, name);
    ColiTensor *scales = older ? coli_scales_find(catalog, name) : NULL;
    if (older) older->file = NULL;
    if (scales) scales->file = NULL;
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < catalog->tensors.count; i++) {
    if (catalog->tensors.items[i].file) catalog->tensors.items[kept++] = catalog->tensors.items[i];
  }
  catalog->tensors.count = kept;
  for (ColiShard *shard; newer->shards.count > 0 && (shard = COLI_PUSH(&catalog->shards, error));)
    *shard = newer->shards.items[--newer->shards.count];
  for (ColiTensor *tensor;
       coli_ok(error) && newer->tensors.count > 0 && (tensor = COLI_PUSH(&catalog->tensors, error));)
    *tensor = newer->tensors.items[--newer->tensors.count];
  sort_unique(catalog, error);
}

bool coli_catalog_override(ColiCatalog *catalog, const char *subfolder, ColiError *error) {
  Search search = {&catalog->drives, subfolder};
  int drive;
  char *folder = find_path(&search, "", &drive, error);
  ColiCatalog newer = {0};
  if (folder && is_complete(folder, error) && open_folder(&newer, &search, folder, error))
    replace_tensors(catalog, &newer, error);
  coli_catalog_close(&newer);
  free(folder);
  return coli_ok(error);
}

bool coli_catalog_read_groups(ColiCatalog *catalog, const char *file, ColiError *error) {
  ColiJsonDocument document;
  const ColiJson *group = coli_json_member(load_optional(&document, catalog->folder, file, error), "expert_down_gs");
  if (group && group->type != COLI_JSON_NULL &&
      (!coli_json_integer(group, 0, COLI_MAX_DIMENSION, &catalog->down_group) || catalog->down_group % COLI_CODE_STEP))
    coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s/%s: expert_down_gs must be 0 or a multiple of %d.", catalog->folder,
              file, COLI_CODE_STEP);
  coli_json_free(&document);
  return coli_ok(error);
}

bool coli_catalog_add(ColiCatalog *catalog, const char *path, ColiError *error) {
  return coli_safetensors_read(catalog, path, error) && sort_unique(catalog, error);
}

void coli_catalog_close(ColiCatalog *catalog) {
  for (int64_t i = 0; i < catalog->shards.count; i++) {
    coli_file_close(catalog->shards.items[i].file);
    coli_json_free(&catalog->shards.items[i].header);
    coli_json_free(&catalog->shards.items[i].stamps);
  }
  free(catalog->shards.items);
  free(catalog->tensors.items);
}

ColiTensor *coli_catalog_find_prefix(const ColiCatalog *catalog, const char *prefix) {
  int64_t low = 0, high = catalog->tensors.count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (strcmp(catalog->tensors.items[middle].name, prefix) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == catalog->tensors.count) return NULL;
  ColiTensor *tensor = &catalog->tensors.items[low];
  return strncmp(tensor->name, prefix, strlen(prefix)) == 0 ? tensor : NULL;
}

ColiTensor *coli_catalog_find(const ColiCatalog *catalog, const char *name) {
  ColiTensor *tensor = coli_catalog_find_prefix(catalog, name);
  return tensor && strcmp(tensor->name, name) == 0 ? tensor : NULL;
}
