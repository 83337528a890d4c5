// An adapter hooks one library's pool. It is offered each object as that starts its constructors,
// which is before the pool can have handed anything out.
#pragma once

#include "interpose/loader/relocated_data.h"

namespace leakline::pools {

enum class Offer : uint8_t { other_library, hooked, unknown_version };

Offer hook_arrow(std::string_view file_name, const loader::ElfObject& object);
Offer hook_tensorflow(std::string_view file_name, const loader::ElfObject& object);

}  // namespace leakline::pools
