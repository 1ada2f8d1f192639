// Turn a table of floats into small integer codes. Floats of 32 bits are passed as their bits,
// since the GPU's float instructions would take denormals (values below 1.2e-38) for zero.
#include "common.cuh"
#include "boosting.cuh"

constexpr int PATCH_ROWS = 64;
constexpr int PATCH_COLUMNS = 16;
constexpr u32 SIGN = 1u << 31;
constexpr double LEAST_NORMAL = 0x1p-126, LEAST_DENORMAL = 0x1p-149;

// A thread rounds one double to a float. A cast would flush denormals to zero, so those are built
// by hand: a denormal's bits are its size divided by the smallest denormal.
extern "C" __global__ void narrow(const double* __restrict__ values, i64 count,
                                  i32* __restrict__ bits) {
    i64 at = thread_number();
    if (at >= count) return;
    double value = values[at];
    u32 sign = __double_as_longlong(value) < 0 ? SIGN : 0;
    if (fabs(value) < LEAST_NORMAL)
        bits[at] = sign | __double2int_rn(fabs(value) / LEAST_DENORMAL);
    else
        bits[at] = __float_as_int((float)value);
}

// An entry holds, from its high bits down, a column, a value's key and its row. So one sort puts
// all columns in order, and each value still leads to its row's weight.
__device__ inline u64 entry_of(int column, int key, int row, int row_bits) {
    return ((u64)column << 32 | ((u32)key ^ SIGN)) << row_bits | row;
}

// The sorted entries of one column.
struct Column {
    const u64* entries;
    int row_bits;
    __device__ int key(int at) const { return (u32)(entries[at] >> row_bits) ^ SIGN; }
    __device__ int row(int at) const { return entries[at] & ((1u << row_bits) - 1); }
    __device__ bool is_new(int at) const { return at == 0 || key(at) != key(at - 1); }
};

// Make an entry for each value of `n_columns` columns, from `first` on. A block transposes a patch
// of the table in shared memory, so that reads and writes are both contiguous.
//   IN   bits (n_rows, n_features)
//   OUT  entries (n_columns, n_rows)
extern "C" __global__ void list_entries(const i32* __restrict__ bits, int n_rows, int n_features,
                                        int first, int n_columns, int row_bits,
                                        u64* __restrict__ entries) {
    __shared__ i32 patch[PATCH_ROWS][PATCH_COLUMNS + 1];
    int top = blockIdx.x * PATCH_ROWS, left = blockIdx.y * PATCH_COLUMNS;
    for (int at = threadIdx.x; at < PATCH_ROWS * PATCH_COLUMNS; at += blockDim.x) {
        int row = at / PATCH_COLUMNS, column = at % PATCH_COLUMNS;
        if (top + row < n_rows && left + column < n_columns)
            patch[row][column] = bits[(i64)(top + row) * n_features + first + left + column];
    }
    __syncthreads();
    for (int at = threadIdx.x; at < PATCH_ROWS * PATCH_COLUMNS; at += blockDim.x) {
        int row = at % PATCH_ROWS, column = at / PATCH_ROWS;
        if (top + row < n_rows && left + column < n_columns)
            entries[(i64)(left + column) * n_rows + top + row] =
                entry_of(left + column, order_key(patch[row][column]), top + row, row_bits);
    }
}

// List a column's lowest `most` distinct keys. Each thread counts those that first appear in its
// stretch, `start:stop`. A prefix sum over the block then tells it where to write them.
__device__ inline void list_distinct(Column column, int start, int stop, int most, i32* count,
                                     i32* distinct) {
    // The keys ascend, so if a stretch's first and last are equal, only its first can be new.
    if (start < stop && column.key(start) == column.key(stop - 1)) stop = start + 1;
    int own = 0, total;
    for (int at = start; at < stop && own < most; ++at) own += column.is_new(at);
    int place = block_sum_before(own, total);
    for (int at = start; at < stop && place < most; ++at)
        if (column.is_new(at)) distinct[place++] = column.key(at);
    if (threadIdx.x == 0) *count = min(total, most);
}

// Each thread sums the weights of its stretch. A prefix sum over the block gives it the weight
// before that stretch, and it writes the quantiles that fall inside.
__device__ inline void weighted_quantiles(Column column, int start, int stop, const i64* weights,
                                          const i64* reached, int n_quantiles, i32* quantiles) {
    i64 own = 0, total;
    for (int at = start; at < stop; ++at) own += weights[column.row(at)];
    i64 running = block_sum_before(own, total), end = running + own;
    int at = start, quantile = 0;
    while (quantile < n_quantiles && reached[quantile] <= running) ++quantile;
    for (; quantile < n_quantiles && reached[quantile] <= end; ++quantile) {
        while (running < reached[quantile]) running += weights[column.row(at++)];
        quantiles[quantile] = column.key(at - 1);
    }
}

// The last key below the highest, by bisection; the first if there is none.
__device__ inline int second_highest(Column column, int n_rows) {
    int highest = column.key(n_rows - 1), below = 0, top = n_rows - 1;
    while (top - below > 1) {
        int middle = (below + top) / 2;
        if (column.key(middle) < highest) below = middle;
        else top = middle;
    }
    return column.key(below);
}

// A block describes one sorted column, and a thread takes a stretch of it.
//   IN   entries (columns, n_rows); weights (n_rows), or null; reached (n_quantiles)
//   OUT  counts, distinct, quantiles and top: the fields of a ColumnSummary
extern "C" __global__ void __launch_bounds__(1024)
summarise(const u64* __restrict__ entries, int n_rows, int row_bits, int most,
          const i64* __restrict__ weights, const i64* __restrict__ reached, int n_quantiles,
          i32* __restrict__ counts, i32* __restrict__ distinct, i32* __restrict__ quantiles,
          i32* __restrict__ top) {
    i64 index = blockIdx.x;
    Column column = {entries + index * n_rows, row_bits};
    int stretch = (n_rows - 1) / blockDim.x + 1;
    int start = min((int)threadIdx.x * stretch, n_rows), stop = min(start + stretch, n_rows);
    list_distinct(column, start, stop, most, counts + index, distinct + index * most);
    quantiles += index * n_quantiles;
    if (weights)
        weighted_quantiles(column, start, stop, weights, reached, n_quantiles, quantiles);
    else
        for (int at = threadIdx.x; at < n_quantiles; at += blockDim.x)
            quantiles[at] = column.key(reached[at] - 1);
    if (threadIdx.x == 0) {
        top[2 * index] = second_highest(column, n_rows);
        top[2 * index + 1] = column.key(n_rows - 1);
    }
}

// A thread codes one row of one tile. Its eight binary searches go in step, so their loads overlap,
// and neighbouring threads read neighbouring features.
//   IN   bits (n_rows, n_features); edges (n_features, n_edges), the thresholds' keys
//   OUT  codes (n_tiles, n_rows, TILE)
template <typename Code>
__device__ void encode(const i32* bits, int n_rows, int n_features, const i32* edges, int n_edges,
                       int n_tiles, Code* codes) {
    i64 row = thread_number() / n_tiles;
    int tile = thread_number() % n_tiles;
    if (row >= n_rows) return;
    int keys[TILE], below[TILE];
#pragma unroll
    for (int slot = 0; slot < TILE; ++slot) {
        int feature = slot * n_tiles + tile;
        keys[slot] = feature < n_features ? order_key(bits[row * n_features + feature]) : 0;
        below[slot] = 0;
    }
    for (int step = (n_edges + 1) / 2; step; step /= 2) {
#pragma unroll
        for (int slot = 0; slot < TILE; ++slot) {
            i64 feature = slot * n_tiles + tile;
            i64 probe = feature * n_edges + below[slot] + step - 1;
            if (feature < n_features && edges[probe] < keys[slot]) below[slot] += step;
        }
    }
    struct alignas(TILE) Row { Code slots[TILE]; } coded;
#pragma unroll
    for (int slot = 0; slot < TILE; ++slot) coded.slots[slot] = below[slot];
    ((Row*)codes)[(i64)tile * n_rows + row] = coded;
}

extern "C" __global__ void encode_uint8(const i32* __restrict__ bits, int n_rows, int n_features,
                                        const i32* __restrict__ edges, int n_edges, int n_tiles,
                                        u8* __restrict__ codes) {
    encode(bits, n_rows, n_features, edges, n_edges, n_tiles, codes);
}

extern "C" __global__ void encode_uint32(const i32* __restrict__ bits, int n_rows, int n_features,
                                         const i32* __restrict__ edges, int n_edges, int n_tiles,
                                         u32* __restrict__ codes) {
    encode(bits, n_rows, n_features, edges, n_edges, n_tiles, codes);
}
