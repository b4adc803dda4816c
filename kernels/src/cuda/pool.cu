// Max-pooling of channels-last images. Each element that is written has a thread.
//
// Constants: HEIGHT, WIDTH and CHANNELS of the input, and the window's SIZE, STRIDE and PADDING.

constexpr int OUTPUT_HEIGHT = (HEIGHT + 2 * PADDING - SIZE) / STRIDE + 1;
constexpr int OUTPUT_WIDTH = (WIDTH + 2 * PADDING - SIZE) / STRIDE + 1;

// An element of images of this size.
template <int ROWS, int COLUMNS>
struct Element {
    int image, y, x, channel;

    __device__ static Element at(int index) {
        int pixel = index / CHANNELS;
        return {pixel / (ROWS * COLUMNS), pixel / COLUMNS % ROWS, pixel % COLUMNS, index % CHANNELS};
    }

    __device__ int index() const { return ((image * ROWS + y) * COLUMNS + x) * CHANNELS + channel; }
};
using Input = Element<HEIGHT, WIDTH>;
using Output = Element<OUTPUT_HEIGHT, OUTPUT_WIDTH>;

// The index in the input of a window's first maximum, or of a NaN if it has one.
__device__ inline int winner(const float* input, Output window) {
    int top = window.y * STRIDE - PADDING, edge = window.x * STRIDE - PADDING;
    int best = -1;
    for (int y = max(top, 0); y < min(top + SIZE, HEIGHT); y++)
        for (int x = max(edge, 0); x < min(edge + SIZE, WIDTH); x++) {
            int index = Input{window.image, y, x, window.channel}.index();
            if (best < 0 || input[index] > input[best] || input[index] != input[index]) best = index;
        }
    return best;
}

#ifdef ENTRY_max_pool
KERNEL max_pool(const float* input, float* output, unsigned len) {
    unsigned index = thread_number();
    if (index < len) output[index] = input[winner(input, Output::at(index))];
}
#endif

#ifdef ENTRY_max_pool_gradient
// The first window that covers this place on a side.
__device__ inline int first_window(int place) { return max(place + PADDING - SIZE + STRIDE, 0) / STRIDE; }

// Each element gathers from the windows that it won, so no two threads write one place.
KERNEL max_pool_gradient(const float* input, const float* output, const float* output_gradient, float* input_gradient,
                         unsigned len) {
    unsigned index = thread_number();
    if (index >= len) return;
    Input own = Input::at(index);
    float sum = 0.0f;
    for (int y = first_window(own.y); y < OUTPUT_HEIGHT && y * STRIDE <= own.y + PADDING; y++)
        for (int x = first_window(own.x); x < OUTPUT_WIDTH && x * STRIDE <= own.x + PADDING; x++) {
            Output window{own.image, y, x, own.channel};
            bool has_won = input[index] == output[window.index()] && winner(input, window) == int(index);
            if (has_won) sum += output_gradient[window.index()];
        }
    input_gradient[index] = sum;
}
#endif
