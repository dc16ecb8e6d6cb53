// The model and priors of SATURABLE in cohorts.py.
functions {
  vector rates(real t, vector x, real most, real half, real absorption) {
    return [-absorption * x[1], absorption * x[1] - most * x[2] / (half + x[2])]';
  }
}
data {
  int N;
  int T;
  vector[N] dose;
  array[T] real times;
  array[N] vector[T] y;
}
transformed data {
  vector[8] medians = log([1, 10, 1, 3, 0.1, 0.3, 0.3, 0.3]');
  array[N] vector[3] starts = rep_array(medians[1:3], N);
}
parameters {
  vector<offset=medians>[8] top;  // the logarithms of Vmax, V, ka, Km, error and the three spreads
  array[N] vector<offset=starts>[3] own;
}
model {
  top ~ normal(medians, 0.5 * log(10));
  for (i in 1:N) {
    vector[3] p = exp(own[i]);
    array[T] vector[2] x = ode_rk45_tol(rates, [dose[i], 0]', 0, times, 1e-5, 1e-6, 10000, p[1], exp(top[4]) * p[2], p[3]);
    vector[T] plasma = to_vector(x[:, 2]) / p[2];
    own[i] ~ normal(top[1:3], exp(top[6:8]));
    y[i] ~ normal(plasma, exp(top[5]) * plasma);
  }
}
