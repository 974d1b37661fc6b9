/* The parabola of a head's crown, by Levenberg-Marquardt over its two parameters. */
#include "detector.h"

#define USUAL_CURVATURE (-5.0f) /* of a crown, per metre: the fit starts from this */
#define FIRST_DAMPING 1e-3f
#define EASED_BY 10   /* after a step that made the fit better */
#define DAMPED_BY 30  /* after one that did not */
#define SETTLED 1e-4f /* a change in the error, as a share of it, that ends the fit */

enum { MOST_STEPS = 12 };

static float squared_error(const float *x, const float *height, int count, float curvature, float vertex) {
    float sum = 0;
    for (int i = 0; i < count; i++) sum += square(height[i] - curvature * square(x[i] - vertex));
    return sum;
}

DsParabola ds_fit_parabola(const float *x, const float *height, int count) {
    float curvature = USUAL_CURVATURE;
    float vertex = (x[0] + x[count - 1]) / 2;
    float damping = FIRST_DAMPING;
    float error = squared_error(x, height, count, curvature, vertex);
    for (int step = 0; step < MOST_STEPS; step++) {
        /* The normal equations, in which c stands for the curvature and v for the vertex. */
        float cc = square(TINY), cv = 0, vv = square(TINY), along_c = 0, along_v = 0;
        for (int i = 0; i < count; i++) {
            float by_c = square(x[i] - vertex);
            float by_v = -2 * curvature * (x[i] - vertex);
            float residual = height[i] - curvature * by_c;
            cc += by_c * by_c;
            cv += by_c * by_v;
            vv += by_v * by_v;
            along_c += by_c * residual;
            along_v += by_v * residual;
        }
        cc *= 1 + damping;
        vv *= 1 + damping;
        float determinant = cc * vv - cv * cv;
        float new_curvature = curvature + (vv * along_c - cv * along_v) / determinant;
        float new_vertex = vertex + (cc * along_v - cv * along_c) / determinant;
        float new_error = squared_error(x, height, count, new_curvature, new_vertex);
        bool is_settled = fabsf(new_error - error) <= SETTLED * error;
        if (new_error < error) {
            curvature = new_curvature;
            vertex = new_vertex;
            error = new_error;
            damping /= EASED_BY;
        } else {
            damping *= DAMPED_BY;
        }
        if (is_settled) break;
    }
    return (DsParabola){curvature, vertex, sqrtf(error / count)};
}
