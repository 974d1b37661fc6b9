/* Draws a skinned mesh over the pictures of cext/simulator, whose "nearness" is 1 / depth. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "../../cext/simulator/api.h"
#include "../../cext/simulator/lanes.h"

#define NEAREST_M 0.03f /* a triangle with a nearer corner is left out */

enum { JOINTS_PER_VERTEX = 4, MOST_JOINTS = 32 };

typedef float Vector __attribute__((vector_size(16)));

typedef struct {
    int vertex_count, face_count, joint_count;
    const float (*vertices)[3];
    const int32_t (*faces)[3];
    const uint8_t (*joints)[JOINTS_PER_VERTEX]; /* with `weights`, unused if there is only one joint */
    const float (*weights)[JOINTS_PER_VERTEX];
} Mesh;

static void paint_triangle(const sim_view *view, Vector a, Vector b, Vector c, float mark, float *nearness,
                           float *marks) {
    int left = ceilf(within(least(least(a[0], b[0]), c[0]), 0, view->width));
    int right = floorf(within(most(most(a[0], b[0]), c[0]), -1, view->width - 1));
    int top = ceilf(within(least(least(a[1], b[1]), c[1]), 0, view->height));
    int bottom = floorf(within(most(most(a[1], b[1]), c[1]), -1, view->height - 1));
    if ((left > right) | (top > bottom) | !a[2] | !b[2] | !c[2]) return;
    Vector ab = b - a, ac = c - a;
    float per_area = 1 / (ab[0] * ac[1] - ab[1] * ac[0]);
    for (int v = top; v <= bottom; v++)
        for (int u = left, i = v * view->width + left; u <= right; u++, i++) {
            float to_b = ((u - a[0]) * ac[1] - (v - a[1]) * ac[0]) * per_area;
            float to_c = ((v - a[1]) * ab[0] - (u - a[0]) * ab[1]) * per_area;
            float found = a[2] + to_b * ab[2] + to_c * ac[2];
            int is_shown = (to_b >= 0) & (to_c >= 0) & (to_b + to_c <= 1) & (found > nearness[i]);
            nearness[i] = is_shown ? found : nearness[i];
            marks[i] = is_shown ? mark : marks[i];
        }
}

/* `placements` carry each joint's vertices into the world. */
void draw_mesh(const sim_view *view, const Mesh *mesh, const float (*placements)[4][4], const float *face_marks,
               float *nearness, float *marks) {
    Vector columns[MOST_JOINTS][4]; /* of each placement, in camera axes */
    for (int joint = 0; joint < mesh->joint_count; joint++)
        for (int column = 0; column < 4; column++) {
            Vector sum = {0};
            for (int row = 0; row < 3; row++) {
                const float *axis = view->rotation[row];
                float length = placements[joint][row][column] - (column == 3 ? view->position[row] : 0);
                sum += (Vector){axis[0], axis[1], axis[2]} * length;
            }
            columns[joint][column] = sum;
        }
    Vector *seen = malloc(mesh->vertex_count * sizeof *seen); /* column, row and nearness */
    Vector low = {INFINITY, INFINITY}, high = -low;
    for (int i = 0; i < mesh->vertex_count; i++) {
        const float *vertex = mesh->vertices[i];
        Vector point = {0};
        for (int k = 0; k < (mesh->joint_count > 1 ? JOINTS_PER_VERTEX : 1); k++) {
            const Vector *of_joint = columns[mesh->joint_count > 1 ? mesh->joints[i][k] : 0];
            Vector placed = of_joint[0] * vertex[0] + of_joint[1] * vertex[1] + of_joint[2] * vertex[2] + of_joint[3];
            point += placed * (mesh->joint_count > 1 ? mesh->weights[i][k] : 1);
        }
        float near = point[2] > NEAREST_M ? 1 / point[2] : 0;
        seen[i] = (Vector){point[0] * near * view->fx + view->cx, point[1] * near * view->fy + view->cy, near};
        for (int axis = 0; axis < 2 && near; axis++) {
            low[axis] = least(low[axis], seen[i][axis]);
            high[axis] = most(high[axis], seen[i][axis]);
        }
    }
    int is_in_view = high[0] >= 0 && high[1] >= 0 && low[0] < view->width && low[1] < view->height;
    for (int i = 0; i < mesh->face_count && is_in_view; i++) {
        const int32_t *face = mesh->faces[i];
        paint_triangle(view, seen[face[0]], seen[face[1]], seen[face[2]], face_marks[i], nearness, marks);
    }
    free(seen);
}
