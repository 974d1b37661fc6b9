/* The parabola of a head's crown, by Levenberg-Marquardt over its two parameters. */
#include "detector.h"

static float squared_error(const float *x, const float *height, int count, float curvature, float vertex) {
    float sum = 0;
    for (int i = 0; i < count; i++) sum += square(height[i] - curvature * square(x[i] - vertex));
    return sum;
}

DsParabola ds_fit_parabola(const float *x, const float *height, int count) {
    float curvature = -5, vertex = (x[0] + x[count - 1]) / 2, damping = 1e-3f;
    float error = squared_error(x, height, count, curvature, vertex);
    for (int step = 0; step < 12; step++) {
        float cc = 1e-12f, cv = 0, vv = 1e-12f, along_c = 0, along_v = 0;
        for (int i = 0; i < count; i++) {
            float by_c = square(x[i] - vertex), by_v = -2 * curvature * (x[i] - vertex),
                  residual = height[i] - curvature * by_c;
            cc += by_c * by_c, cv += by_c * by_v, vv += by_v * by_v, along_c += by_c * residual,
                along_v += by_v * residual;
        }
        cc *= 1 + damping, vv *= 1 + damping;
        float determinant = cc * vv - cv * cv;
        float new_curvature = curvature + (vv * along_c - cv * along_v) / determinant;
        float new_vertex = vertex + (cc * along_v - cv * along_c) / determinant;
        float new_error = squared_error(x, height, count, new_curvature, new_vertex);
        bool settled = fabsf(new_error - error) <= 1e-4f * error;
        if (new_error < error)
            curvature = new_curvature, vertex = new_vertex, error = new_error, damping /= 10;
        else
            damping *= 30;
        if (settled) break;
    }
    return (DsParabola){curvature, vertex, sqrtf(error / count)};
}
