// Records which cells' lost blocks lead to which others. The report needs that to treat a
// suppressed block as a root, and we cannot know here which will be suppressed.
#pragma once

#include "interpose/scan/marker.h"

namespace leakline {

// The blocks that are not marked are the lost ones. Where they are too many or too tangled, some
// links go unrecorded, so a suppression may cover fewer blocks than it should.
void note_lost_shares(const Candidates& candidates, Marker& marker);

}  // namespace leakline
