/* What the detector and the tracker both ask of a top. It is not in api.h, since cffi reads that and takes no code. */
#pragma once
#include "api.h"

#define HEAD_SCORE (DS_HEAD_PERCENT / 100.0f)

static inline bool is_head(const DsTop *top) { return top->score >= HEAD_SCORE; }
