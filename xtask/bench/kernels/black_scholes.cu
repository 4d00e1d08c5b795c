// The normal distribution function, by Abramowitz and Stegun's formula 26.2.17.
__device__ float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float series = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302744f))));
  float tail = 0.39894228f * expf(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

// The prices of European calls.
extern "C" __global__ void black_scholes(int n, float rate, float volatility, const float *__restrict__ spots,
                                         const float *__restrict__ strikes, const float *__restrict__ terms,
                                         float *__restrict__ prices) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float spot = spots[i], strike = strikes[i], years = terms[i];
  float spread = volatility * sqrtf(years);
  float d = (logf(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
  prices[i] = spot * normal(d) - strike * expf(-rate * years) * normal(d - spread);
}
