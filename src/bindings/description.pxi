# Binds src/methods/description/ for kmcore/description/: the best range of a column.

def best_range(const double[::1] own not None, const double[::1] others not None, double size,
               double weight, int iterations):
    """Return the ends and the F1 score of the range that best tells sorted values from others."""
    require(own.shape[0] > 0)
    cdef km_context context = begin(current_kernels(), 1)
    cdef km_scored_range best = km_best_range(
        &context, km_sorted_values(&own[0], own.shape[0]),
        km_sorted_values(&others[0], others.shape[0]), km_range_goal(size, weight), iterations)
    finish(&context)
    return best.low, best.high, best.score
