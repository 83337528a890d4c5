#pragma once

#include "report/model/survey.h"
#include "report/render/text.h"

namespace leakline {

void render_survey(const Survey& survey, const TextStyle& style, std::ostream& out);

}  // namespace leakline
