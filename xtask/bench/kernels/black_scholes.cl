// The normal distribution function, by Abramowitz and Stegun's formula 26.2.17.
static float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabs(d));
  float series = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302744f))));
  float tail = 0.39894228f * exp(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

// The prices of European calls.
kernel void black_scholes(int n, float rate, float volatility, global const float *restrict spots,
                          global const float *restrict strikes, global const float *restrict terms,
                          global float *restrict prices) {
  INDEX i = get_global_id(0);
  if (i >= n) return;
  float spot = spots[i], strike = strikes[i], years = terms[i];
  float spread = volatility * sqrt(years);
  float d = (log(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
  prices[i] = spot * normal(d) - strike * exp(-rate * years) * normal(d - spread);
}
