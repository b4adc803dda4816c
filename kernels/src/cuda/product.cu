// A matrix product in f32, of factors that need not lie in memory as matrices.
//
// A `Product` says what they are: `left(row, k)`, `right(k, column)`, and `store(row, column, sums)` for the result,
// which is given `STORED_TOGETHER` columns at a time. `LEFT_ALONG_K` and `RIGHT_ALONG_K` say whether the next value in
// memory is that of the next `k`.

// The terms of each sum that a block takes at a time.
constexpr int TILE_DEPTH = 16;

// How a product is cut up. A small result would leave most of the GPU idle, so its sums are cut into `parts` of `span`
// terms, with a block for each part of each tile. A tile's last block adds up its parts in order, so the same factors
// always give the same bits.
struct Cut {
    int rows, columns, depth;
    int tiles, parts, span;
};

// A block's threads form a square of this side over its tile of the result.
constexpr int SIDE = 16;
static_assert(SIDE * SIDE == THREADS, "the threads of a block form a square");

// A thread's share of `LEN` × TILE_DEPTH values of one factor, on their way to shared memory.
template <int LEN, bool ALONG_K>
struct Slab {
    static constexpr int SHARE = LEN * TILE_DEPTH / THREADS;
    // The padding spreads a column over the banks of shared memory.
    using Shared = float[TILE_DEPTH][LEN + 4];
    float values[SHARE];

    __device__ static int element(int index) { return threadIdx.x + index * THREADS; }
    __device__ static int across(int index) { return ALONG_K ? element(index) / TILE_DEPTH : element(index) % LEN; }
    __device__ static int down(int index) { return ALONG_K ? element(index) % TILE_DEPTH : element(index) / LEN; }

    // A branch round each read would have it wait for the one before. So what lies past an end is read at that end.
    template <class Read>
    __device__ void fetch(int start, int end, int k_start, int k_end, Read read) {
#pragma unroll
        for (int index = 0; index < SHARE; index++) {
            int place = start + across(index), k = k_start + down(index);
            float value = read(min(place, end - 1), min(k, k_end - 1));
            values[index] = k < k_end ? value : 0.0f;
        }
    }

    __device__ void share(Shared& shared) const {
#pragma unroll
        for (int index = 0; index < SHARE; index++) shared[down(index)][across(index)] = values[index];
    }
};

// Adds the product of two slabs to a thread's ROWS × COLUMNS sums, which start at `top` and `edge` in its tile.
template <int ROWS, int COLUMNS, class Left, class Right>
ON_CHIP void accumulate(float* __restrict__ sums, const Left& lefts, int top, const Right& rights, int edge) {
#pragma unroll
    for (int k = 0; k < TILE_DEPTH; k++)
#pragma unroll
        for (int i = 0; i < ROWS; i++)
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) sums[i * COLUMNS + j] += lefts[k][top + i] * rights[k][edge + j];
}

// Leaves a block's `sums` in `parts`. If it is its tile's last, gives true, and replaces them with those of all parts.
template <int LEN>
__device__ bool add_parts(float (&sums)[LEN], const Cut& cut, int tile, int part, float* parts, unsigned* counters) {
    float* own = parts + tile * cut.parts * LEN * THREADS + threadIdx.x;
#pragma unroll
    for (int index = 0; index < LEN; index++) own[(part * LEN + index) * THREADS] = sums[index];
    if (!is_last_block(counters + tile, cut.parts)) return false;
#pragma unroll
    for (int index = 0; index < LEN; index++) sums[index] = 0.0f;
#pragma unroll 4
    for (part = 0; part < cut.parts; part++)
#pragma unroll
        for (int index = 0; index < LEN; index++) sums[index] += __ldcg(own + (part * LEN + index) * THREADS);
    return true;
}

// The work of one `block`, of `cut.tiles × cut.parts`, which meet in one `half` of the scratch.
template <int TILE_ROWS, int TILE_COLUMNS, class Product>
__device__ void multiply(const Product& product, const Cut& cut, int block, Scratch* scratch, int half = 0) {
    using Left = Slab<TILE_ROWS, Product::LEFT_ALONG_K>;
    using Right = Slab<TILE_COLUMNS, Product::RIGHT_ALONG_K>;
    __shared__ __align__(16) typename Left::Shared lefts;
    __shared__ __align__(16) typename Right::Shared rights;
    constexpr int ROWS = TILE_ROWS / SIDE, COLUMNS = TILE_COLUMNS / SIDE;
    static_assert(COLUMNS % Product::STORED_TOGETHER == 0, "a thread has all the columns that are stored together");

    int tile = block % cut.tiles, part = block / cut.tiles;
    int tiles_across = (cut.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int top = tile / tiles_across * TILE_ROWS, edge = tile % tiles_across * TILE_COLUMNS;
    int own_top = threadIdx.x / SIDE * ROWS, own_edge = threadIdx.x % SIDE * COLUMNS;
    int k_start = part * cut.span, k_end = min(k_start + cut.span, cut.depth);

    Left left;
    Right right;
    auto fetch = [&](int start) {
        left.fetch(top, cut.rows, start, k_end, [&](int row, int k) { return product.left(row, k); });
        right.fetch(edge, cut.columns, start, k_end, [&](int column, int k) { return product.right(k, column); });
    };
    float sums[ROWS * COLUMNS] = {};
    if (k_start < k_end) fetch(k_start);
    for (int start = k_start; start < k_end; start += TILE_DEPTH) {
        left.share(lefts);
        right.share(rights);
        __syncthreads();
        // The next slabs are on their way while these are multiplied.
        fetch(start + TILE_DEPTH);
        accumulate<ROWS, COLUMNS>(sums, lefts, own_top, rights, own_edge);
        __syncthreads();
    }

    if (cut.parts > 1 && !add_parts(sums, cut, tile, part, scratch->sums[half], scratch->counters[half])) return;
#pragma unroll
    for (int i = 0; i < ROWS; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j += Product::STORED_TOGETHER) {
            int row = top + own_top + i, column = edge + own_edge + j;
            if (row < cut.rows && column < cut.columns) product.store(row, column, sums + i * COLUMNS + j);
        }
}
