// Losses that find their own gradient as they go, which leaves the backward pass one multiplication.

#ifdef ENTRY_td_loss
struct Batch {
    unsigned samples, actions;
    float huber_delta;
};

// The first of the largest, or a NaN if there is one.
__device__ inline unsigned argmax(const float* values, unsigned len) {
    unsigned best = 0;
    for (unsigned index = 1; index < len; index++)
        if (values[index] > values[best] || values[index] != values[index]) best = index;
    return best;
}

// Huber(δ), with δ = reward + discount · next_q[argmax ranking_q] − q[action]. Each sample has a thread.
KERNEL td_loss(const float* q, const float* action, const float* reward, const float* discount, const float* next_q,
               const float* ranking_q, float* losses, float* errors, float* q_gradient, Batch batch) {
    unsigned sample = thread_number();
    if (sample >= batch.samples) return;
    size_t row = size_t(sample) * batch.actions;
    // An action that there is not stays within the row.
    unsigned taken = min(unsigned(action[sample]), batch.actions - 1);
    float next_value = next_q[row + argmax(ranking_q + row, batch.actions)];
    float delta = next_value * discount[sample] + reward[sample] - q[row + taken];
    float slope = fminf(fmaxf(delta, -batch.huber_delta), batch.huber_delta);
    losses[sample] = (delta - 0.5f * slope) * slope;
    errors[sample] = fabsf(slope);
    for (unsigned own = 0; own < batch.actions; own++) q_gradient[row + own] = own == taken ? -slope : 0.0f;
}
#endif

#ifdef ENTRY_weighted_mean
// One block. Constants: WEIGHTED.
KERNEL weighted_mean(const float* values, const float* weights, float* mean, float* gradient, unsigned len) {
    float sum = 0.0f;
    for (unsigned index = threadIdx.x; index < len; index += THREADS) {
        float weight = WEIGHTED ? weights[index] : 1.0f;
        sum += weight * values[index];
        gradient[index] = weight / len;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) *mean = sum / len;
}
#endif

#ifdef ENTRY_scale_rows
struct Matrix {
    unsigned len, width;
};

KERNEL scale_rows(const float* values, const float* factors, float* scaled, Matrix matrix) {
    unsigned index = thread_number();
    if (index < matrix.len) scaled[index] = values[index] * factors[index / matrix.width];
}
#endif
