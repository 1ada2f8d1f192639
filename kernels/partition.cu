// Connected-component labelling by union-find: inside tiles, then across their borders.
//
// Pixels are numbered through all layers and photos, and the smallest number is the root, so
// roots are first pixels. Lines of descent end on plateaus, so once they and the plateaus are
// joined each component holds exactly one plateau, and its root can collect that plateau's exits.
#include "frames.cuh"

constexpr int TILE = WARP;
constexpr int NO_EXIT = 0x7fffffff;

// A pixel's code. With FLAT, the directions are those of its equals; without, its way down.
constexpr u32 UP = 1, LEFT = 2, RIGHT = 4, DOWN = 8, FLAT = 16;
constexpr u32 TILE_ROOT = 32, MAY_DRAIN = 64, BACKGROUND = 128;

// `way` leads from the pixel to its neighbour, and `back` returns.
__device__ inline bool are_joined(u32 code, u32 way, u32 neighbour, u32 back) {
    if (code & neighbour & FLAT) return code & way;
    return (code & (FLAT | way)) == way || (neighbour & (FLAT | back)) == back;
}

// Parents only ever fall, so a shortcut by atomicMin cannot undo another thread's work.
__device__ inline int find_root(i32* parents, int at) {
    for (int parent = load_fresh(parents + at); parent != at;) {
        int next = load_fresh(parents + parent);
        if (next != parent) atomicMin(parents + at, next);
        at = parent, parent = next;
    }
    return at;
}

__device__ inline void unite(i32* parents, int one, int other) {
    for (;;) {
        one = find_root(parents, one), other = find_root(parents, other);
        int later = max(one, other);
        if (one == other || atomicCAS(parents + later, later, min(one, other)) == later) return;
    }
}

// The tile of this block, in layer blockIdx.y. Its frame starts where the photo does in that layer.
__device__ inline Place own_tile(const i32* __restrict__ first_tiles,
                                 const i32* __restrict__ frames, int photos) {
    Place corner = place_of_tile(TILE, TILE, first_tiles, frames, photos);
    corner.frame.start += blockIdx.y * frame_of(frames, photos).start;
    return corner;
}

// A block labels a tile, and a warp does a row at a time. `read(pixel)` gives a value, and
// `code_of(value, the four neighbours' values, the mask of those that exist)` its code.
template <typename Read, typename Code>
__device__ inline void label_tile(Place corner, Read read, Code code_of, u8* codes, i32* parents,
                                  i32* exits) {
    constexpr int SIDE = TILE + 2;
    __shared__ i64 values[SIDE][SIDE];
    __shared__ u8 own_codes[TILE][TILE];
    __shared__ u32 joins_left[TILE];
    __shared__ i32 own_parents[TILE * TILE];
    int top = corner.y, left = corner.x, plane = corner.frame.start;
    int height = corner.frame.height, width = corner.frame.width;
    int rows = min(TILE, height - top), x = lane_index(), warps = blockDim.x / WARP;
    bool inside = left + x < width;

    for (int at = threadIdx.x; at < (rows + 2) * SIDE; at += blockDim.x) {
        int row = min(max(top + at / SIDE - 1, 0), height - 1);
        int column = min(max(left + at % SIDE - 1, 0), width - 1);
        values[at / SIDE][at % SIDE] = read(plane + row * width + column);
    }
    __syncthreads();

    for (int y = warp_index(); y < rows; y += warps) {
        i64 around[] = {values[y][x + 1], values[y + 1][x], values[y + 1][x + 2],
                        values[y + 2][x + 1]};
        u32 present = (top + y > 0) * UP | (left + x > 0) * LEFT | (left + x + 1 < width) * RIGHT |
                      (top + y + 1 < height) * DOWN;
        u32 code = inside ? code_of(values[y + 1][x + 1], around, present) : 0;
        u32 before = __shfl_up_sync(ALL_LANES, code, 1);
        u32 joins = __ballot_sync(ALL_LANES, x > 0 && are_joined(code, LEFT, before, RIGHT));
        own_codes[y][x] = code;
        own_parents[y * TILE + x] = y * TILE + 31 - __clz(~joins & (lanes_before() << 1 | 1));
        if (x == 0) joins_left[y] = joins;
    }
    __syncthreads();

    for (int y = warp_index() + 1; y < rows; y += warps) {
        bool joined = are_joined(own_codes[y][x], UP, own_codes[y - 1][x], DOWN);
        u32 joins = __ballot_sync(ALL_LANES, joined);
        joins &= ~(joins << 1 & joins_left[y] & joins_left[y - 1]);  // the lane before does these
        if (joins >> x & 1) unite(own_parents, y * TILE + x, (y - 1) * TILE + x);
    }
    __syncthreads();

    for (int y = warp_index(); inside && y < rows; y += warps) {
        int root = find_root(own_parents, y * TILE + x), at = plane + (top + y) * width + left + x;
        bool is_root = root == y * TILE + x;
        parents[at] = plane + (top + root / TILE) * width + left + root % TILE;
        codes[at] = own_codes[y][x] | is_root * TILE_ROOT;
        if (is_root) exits[at] = NO_EXIT;
    }
}

__device__ inline u32 equal_neighbours(i64 value, const i64 (&around)[4]) {
    return (around[0] == value) * UP | (around[1] == value) * LEFT | (around[2] == value) * RIGHT |
           (around[3] == value) * DOWN;
}

extern "C" __global__ void join_equals(
    const u8* __restrict__ values, int bytes, const i32* __restrict__ first_tiles,
    const i32* __restrict__ frames, int photos, u8* codes, i32* parents, i32* exits) {
    Place corner = own_tile(first_tiles, frames, photos);
    label_tile(corner, [&](int at) { return (i64)load_bits(values, bytes, at); },
               [&](i64 value, const i64 (&around)[4], u32 present) {
        return FLAT | (equal_neighbours(value, around) & present) | (value == 0) * BACKGROUND;
    }, codes, parents, exits);
}

extern "C" __global__ void join_downhill(
    const i64* __restrict__ reliefs, const i64* __restrict__ floors,
    const i32* __restrict__ first_tiles, const i32* __restrict__ frames, int photos, u8* codes,
    i32* parents, i32* exits) {
    Place corner = own_tile(first_tiles, frames, photos);
    i64 lowest_level = floors[blockIdx.y * photos + corner.photo];
    label_tile(corner, [&](int at) { return max(reliefs[at], lowest_level); },
               [&](i64 value, const i64 (&around)[4], u32 present) {
        i64 lowest = value;
        u32 way = 0, equals = equal_neighbours(value, around) & present;
#pragma unroll
        for (int k = 0; k < 4; ++k)  // a missing neighbour was read as the pixel itself
            if (around[k] < lowest) lowest = around[k], way = 1 << k;
        return way ? way : FLAT | equals | (equals && value > lowest_level) * MAY_DRAIN;
    }, codes, parents, exits);
}

// A block does a tile: its first warp the top border, and its second the left one.
extern "C" __global__ void join_tiles(const u8* __restrict__ codes,
                                      const i32* __restrict__ first_tiles,
                                      const i32* __restrict__ frames, int photos, i32* parents) {
    Place corner = own_tile(first_tiles, frames, photos);
    bool upward = warp_index() == 0;
    int y = corner.y + (upward ? 0 : lane_index()), x = corner.x + (upward ? lane_index() : 0);
    int width = corner.frame.width, one = -1, other = -1;
    if (y < corner.frame.height && x < width && (upward ? y : x) > 0) {
        int at = corner.frame.start + y * width + x, beside = at - (upward ? width : 1);
        if (are_joined(codes[at], upward ? UP : LEFT, codes[beside], upward ? DOWN : RIGHT))
            one = load_fresh(parents + at), other = load_fresh(parents + beside);
    }
    if (lanes_led((u64)one << 32 | (u32)other) && one != other) unite(parents, one, other);
}

// A thread looks at four pixels, and visits the few whose codes have the flag.
template <typename Visit>
__device__ inline void visit_flagged(const u8* __restrict__ codes, int pixels, u32 flag,
                                     Visit visit) {
    i64 first = 4 * thread_number();
    if (first >= pixels) return;
    for (u32 found = *(const u32*)(codes + first) & flag * 0x01010101; found; found &= found - 1) {
        int at = first + (__ffs(found) - 1) / 8;
        if (at < pixels) visit(at);
    }
}

extern "C" __global__ void find_exits(const u8* __restrict__ codes, int pixels,
                                      const i32* __restrict__ frames, int photos, i32* parents,
                                      i32* exits) {
    visit_flagged(codes, pixels, MAY_DRAIN, [&](int at) {
        int width = place_of(at % frame_of(frames, photos).start, frames, photos).frame.width;
        int steps[] = {-width, -1, 1, width}, first_exit = NO_EXIT;
#pragma unroll
        for (int k = 3; k >= 0; --k)
            if (codes[at] >> k & 1 && !(codes[at + steps[k]] & FLAT)) first_exit = at + steps[k];
        if (first_exit != NO_EXIT) atomicMin(exits + find_root(parents, at), first_exit);
    });
}

extern "C" __global__ void join_exits(const u8* __restrict__ codes, int pixels,
                                      const i32* __restrict__ exits, i32* parents) {
    visit_flagged(codes, pixels, TILE_ROOT, [&](int at) {
        if (exits[at] != NO_EXIT) unite(parents, at, exits[at]);
    });
}

// Every parent is a tile's root. After this, then, every grandparent is a root.
extern "C" __global__ void flatten(const u8* __restrict__ codes, int pixels, i32* parents) {
    visit_flagged(codes, pixels, TILE_ROOT,
                  [&](int at) { atomicMin(parents + at, find_root(parents, at)); });
}

// A warp walks over its stretch of layer blockIdx.y. Every lane calls `visit(pixel, its root or -1
// past the end, whether it starts a run)`.
template <typename Visit>
__device__ inline void walk_roots(const i32* __restrict__ parents, int pixels,
                                  const i32* __restrict__ frames, int photos, Visit visit) {
    int layer = blockIdx.y * pixels, first = stretch_number() * STRETCH, roots[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {  // all loads are under way before the first is used
        int at = item_at(step);
        roots[step] = at < pixels ? parents[parents[layer + at]] : -1;
    }
    int carried = first ? parents[parents[layer + first - 1]] : -1;
    Frame frame = frame_of(frames, photo_of_pixel(first, frames, photos));
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        int at = item_at(step), root = roots[step];
        if (at - frame.start >= frame.height * frame.width)
            frame = frame_of(frames, photo_of_pixel(at, frames, photos));
        int turned = __shfl_sync(ALL_LANES, root, lane_index() + WARP - 1);
        bool starts_row = (u32)(at - frame.start) % (u32)frame.width == 0;
        visit(at, root, root >= 0 && (root != (lane_index() ? turned : carried) || starts_row));
        carried = turned;
    }
}

__device__ inline int stretches_of(int pixels) { return (pixels + STRETCH - 1) / STRETCH; }

// Count each stretch's regions (high word) and runs (low word). A root's rank is the number of
// regions before it in its stretch, with the bits inverted if it is background.
extern "C" __global__ void count_roots(const i32* __restrict__ parents,
                                       const u8* __restrict__ codes, int pixels,
                                       const i32* __restrict__ frames, int photos,
                                       i32* __restrict__ ranks, i64* __restrict__ counts) {
    if (stretch_number() >= stretches_of(pixels)) return;
    int layer = blockIdx.y * pixels, roots = 0, runs = 0;
    walk_roots(parents, pixels, frames, photos, [&](int at, int root, bool starts) {
        bool is_root = root == layer + at, counted = is_root && !(codes[root] & BACKGROUND);
        u32 found = __ballot_sync(ALL_LANES, counted);
        int rank = roots + __popc(found & lanes_before());
        if (is_root) ranks[root] = counted ? rank : ~rank;
        roots += __popc(found);
        runs += __popc(__ballot_sync(ALL_LANES, starts));
    });
    if (lane_index() == 0)
        counts[blockIdx.y * stretches_of(pixels) + stretch_number()] = (i64)roots << 32 | runs;
}

// `totals` is the running sum of the counts. This is its value before a stretch of layer blockIdx.y.
__device__ inline i64 total_before(int stretch, const i64* __restrict__ totals, int pixels) {
    int at = blockIdx.y * stretches_of(pixels) + stretch;
    return at ? totals[at - 1] : 0;
}

// A thread notes how many regions there are up to the end of a photo in layer blockIdx.y. The
// layer's last entry is the number of runs up to its end.
extern "C" __global__ void note_ends(const i32* __restrict__ ranks, const i64* __restrict__ totals,
                                     int pixels, const i32* __restrict__ frames, int photos,
                                     i64* __restrict__ ends) {
    int photo = thread_number();
    if (photo >= photos) return;
    ends += blockIdx.y * (photos + 1);
    if (photo + 1 < photos) {
        // A photo's first pixel is always a root.
        int next = frame_of(frames, photo + 1).start, rank = ranks[blockIdx.y * pixels + next];
        ends[photo] = (total_before(next / STRETCH, totals, pixels) >> 32) + max(rank, ~rank);
    } else {
        i64 total = total_before(stretches_of(pixels), totals, pixels);
        ends[photo] = total >> 32, ends[photos] = (u32)total;
    }
}

// Without `runs`, only labels are written.
extern "C" __global__ void write_labels(const i32* __restrict__ parents,
                                        const i32* __restrict__ ranks,
                                        const i64* __restrict__ totals, int pixels,
                                        const i32* __restrict__ frames, int photos,
                                        i32* __restrict__ labels, i32* __restrict__ runs,
                                        i32* areas) {
    if (stretch_number() >= stretches_of(pixels)) return;
    auto regions_before = [&](int stretch) { return total_before(stretch, totals, pixels) >> 32; };
    int layer = blockIdx.y * pixels, first_region = regions_before(0);
    int run = (u32)total_before(stretch_number(), totals, pixels);
    auto area = held_count_in(areas);
    walk_roots(parents, pixels, frames, photos, [&](int at, int root, bool starts) {
        int rank = root < 0 ? -1 : ranks[root];
        int region = rank < 0 ? -1 : regions_before((root - layer) / STRETCH) + rank;
        int label = rank < 0 ? 0 : region - first_region + 1;
        if (root >= 0) labels[layer + at] = label;
        if (!runs) return;
        u32 found = __ballot_sync(ALL_LANES, starts), led = lanes_led(region);
        if (starts) ((int2*)runs)[run + __popc(found & lanes_before())] = make_int2(at, label);
        if (region >= 0) area.add(region, __popc(led));
        run += __popc(found);
    });
}
