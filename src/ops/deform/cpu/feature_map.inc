/* Loads and stores tiles of an [N, channels, space...] tensor of any layout and dtype, and
 * transposes them between channels first and channels last. No whole tensor is ever converted. */

enum { TILE = SURE_DEFORM_TILE, REALS_PER_LINE = SURE_CACHE_LINE / sizeof(sure_real) };

/* The spatial axes, innermost first, are merged where their strides allow. */
typedef struct {
  const sure_tensor *tensor; /* NULL if absent. */
  const sure_rows_kernels *rows;
  int axes;
  int64_t size[SURE_DEFORM_AXES], stride[SURE_DEFORM_AXES];
  bool direct; /* A channel is a plain array of sure_real. */
  bool channels_last;
} feature_map;

/* Consecutive positions of one image, in row-major order. */
typedef struct {
  int64_t image, first, count;
} position_range;

static feature_map feature_map_of(const sure_context *ctx, const sure_tensor *t) {
  if (!t)
    return (feature_map){0};
  feature_map map = {t, SURE_KERNELS(ctx, rows, t->dtype), .axes = 1, .size = {1}, .stride = {1}};
  for (int d = t->ndim - 1; d >= 2; d--) {
    const int last = map.axes - 1;
    if (t->shape[d] == 1)
      continue;
    if (t->stride[d] == map.size[last] * map.stride[last]) {
      map.size[last] *= t->shape[d];
    } else {
      map.axes += map.size[last] > 1;
      map.size[map.axes - 1] = t->shape[d];
      map.stride[map.axes - 1] = t->stride[d];
    }
  }
  const bool native = t->dtype == SURE_REAL_DTYPE && map.axes == 1;
  map.direct = native && map.stride[0] == 1;
  map.channels_last = native && !map.direct && t->stride[1] == 1;
  return map;
}

SURE_INLINE void *address_in(const feature_map *map, int64_t image, int64_t channel,
                             int64_t position) {
  const sure_tensor *t = map->tensor;
  int64_t offset = image * t->stride[0] + channel * t->stride[1];
  for (int a = 0; a < map->axes - 1; a++) {
    offset += position % map->size[a] * map->stride[a];
    position /= map->size[a];
  }
  offset += position * map->stride[map->axes - 1];
  return (char *)t->data + offset * sure_dtype_size(t->dtype);
}

/* Copies one channel of a tile to `buffer`, or with `write` from it. */
static void convert_channel(const feature_map *map, position_range at, int64_t channel,
                            sure_real *buffer, bool write) {
  for (int64_t done = 0; done < at.count;) {
    const int64_t position = at.first + done;
    const int64_t run = sure_min(at.count - done, map->size[0] - position % map->size[0]);
    void *row = address_in(map, at.image, channel, position);
    if (write)
      map->rows->write(row, map->stride[0], run, SURE_REAL_DTYPE, buffer + done);
    else
      map->rows->read(row, map->stride[0], run, SURE_REAL_DTYPE, buffer + done);
    done += run;
  }
}

/* One channel as an array: the tensor's own memory if it is one, else `buffer`. A tile touches more
 * channels than hardware can follow, so this also prefetches the channel's next tile. */
SURE_INLINE sure_real *channel_row(const feature_map *map, position_range at, int64_t channel,
                                   sure_real *buffer) {
  const sure_tensor *t = map->tensor;
  if (!map->direct)
    return buffer;
  sure_real *row =
      (sure_real *)t->data + at.image * t->stride[0] + channel * t->stride[1] + at.first;
  const int64_t end = sure_min(2 * at.count, map->size[0] - at.first);
  for (int64_t i = at.count; i < end; i += REALS_PER_LINE)
    __builtin_prefetch(row + i, 0, 2);
  return row;
}

SURE_INLINE const sure_real *read_channel(const feature_map *map, position_range at,
                                          int64_t channel, sure_real *buffer) {
  if (!map->direct)
    convert_channel(map, at, channel, buffer, false);
  return channel_row(map, at, channel, buffer);
}

/* Elements [i, count) of a row, up to a vector of them. */
SURE_INLINE sure_vec load_up_to(const sure_real *row, int64_t i, int64_t count) {
  return sure_load_up_to(row + i, count - i);
}

SURE_INLINE void store_up_to(sure_real *row, int64_t i, int64_t count, sure_vec v) {
  sure_store_up_to(row + i, v, count - i);
}

static void copy_reals(sure_real *to, const sure_real *from, int64_t count) {
  for (int64_t i = 0; i < count; i += SURE_LANES)
    store_up_to(to, i, count, load_up_to(from, i, count));
}

static void write_channel(const feature_map *map, position_range at, int64_t channel,
                          sure_real *values) {
  if (map->direct)
    copy_reals(channel_row(map, at, channel, NULL), values, at.count);
  else
    convert_channel(map, at, channel, values, true);
}

/* Channels first, first + channel_step, ... of a tile, and their channels-last copy in scratch
 * memory: a row of `pitch` for each position, with rows up to a whole vector of positions. */
typedef struct {
  int64_t first, channel_step, count;
  sure_real *rows;
  int64_t pitch;
} channel_tile;

SURE_INLINE void interleave_rows(sure_real *const *from, int64_t count, sure_real *to,
                                 int64_t pitch, int64_t width) {
  for (int64_t p = 0; p < count; p += SURE_LANES) {
    sure_vec v[SURE_LANES];
    SURE_UNROLL for (int i = 0; i < width; i++) v[i] = sure_load_real(from[i] + p);
    sure_interleave(v, width);
    SURE_UNROLL for (int i = 0; i < width; i++) {
      sure_store_real(to + p * pitch + i * sure_max(pitch, SURE_LANES), v[i]);
    }
  }
}

SURE_INLINE void deinterleave_rows(sure_real *const *to, int64_t count, const sure_real *from,
                                   int64_t pitch, int64_t width) {
  for (int64_t p = 0; p < count; p += SURE_LANES) {
    sure_vec v[SURE_LANES];
    SURE_UNROLL for (int i = 0; i < width; i++) {
      v[i] = sure_load_real(from + p * pitch + i * sure_max(pitch, SURE_LANES));
    }
    sure_deinterleave(v, width);
    SURE_UNROLL for (int i = 0; i < width; i++) sure_store_real(to[i] + p, v[i]);
  }
}

/* Copies from the tensor to `block.rows`, and fills the padding with zeros. */
static void read_channels_last(const feature_map *map, position_range at, channel_tile block) {
  static const sure_real zeros[TILE];
  if (map->channels_last && block.channel_step == 1 && block.pitch >= SURE_LANES &&
      block.count > block.pitch - SURE_LANES) {
    const sure_real *from = address_in(map, at.image, block.first, at.first);
    for (int64_t p = 0; p < at.count; p++)
      for (int64_t c = 0; c < block.count; c += SURE_LANES)
        sure_store_real(block.rows + p * block.pitch + c,
                        load_up_to(from + p * map->stride[0], c, block.count));
    return;
  }
  const bool in_place = map->direct && at.count % SURE_LANES == 0;
  for (int64_t c = 0; c < block.pitch; c += SURE_LANES) {
    _Alignas(SURE_CACHE_LINE) sure_real buffer[SURE_LANES][TILE];
    sure_real *rows[SURE_LANES];
    NO_UNROLL for (int64_t i = 0; i < SURE_LANES; i++) {
      const int64_t channel = block.first + (c + i) * block.channel_step;
      if (c + i >= block.count) {
        rows[i] = (sure_real *)zeros;
      } else if (in_place) {
        rows[i] = channel_row(map, at, channel, NULL);
      } else {
        rows[i] = buffer[i];
        sure_store_real(buffer[i] + (at.count - 1) / SURE_LANES * SURE_LANES, sure_splat(0));
        convert_channel(map, at, channel, buffer[i], false);
      }
    }
    SURE_WITH_WIDTH(block.pitch, interleave_rows, rows, at.count, block.rows + c, block.pitch);
  }
}

static void write_channels_last(const feature_map *map, position_range at, channel_tile block) {
  const bool in_place = map->direct && at.count % SURE_LANES == 0;
  for (int64_t c = 0; c < block.count; c += SURE_LANES) {
    const int64_t channels = sure_min(SURE_LANES, block.count - c);
    _Alignas(SURE_CACHE_LINE) sure_real buffer[SURE_LANES][TILE];
    sure_real *rows[SURE_LANES];
    for (int64_t i = 0; i < SURE_LANES; i++)
      rows[i] = in_place && i < channels
                    ? channel_row(map, at, block.first + (c + i) * block.channel_step, NULL)
                    : buffer[i];
    SURE_WITH_WIDTH(block.pitch, deinterleave_rows, rows, at.count, block.rows + c, block.pitch);
    if (in_place)
      continue;
    NO_UNROLL for (int64_t i = 0; i < channels; i++) {
      write_channel(map, at, block.first + (c + i) * block.channel_step, buffer[i]);
    }
  }
}
