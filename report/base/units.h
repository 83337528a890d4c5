// Sizes, counts and durations as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace leakline {

// Reads 100, 512K, 2G or 1.5MiB. Suffixes are powers of 1024, in either case, with or without `B`
// or `iB`. Signs, fractions with no suffix, overflow and anything else give nothing.
std::optional<int64_t> parse_size(std::string_view text);

// Reads 90s, 30m, 1.5h, 7d or 1h30m, as seconds. A bare number is seconds too.
std::optional<double> parse_duration(std::string_view text);

std::string format_bytes(int64_t bytes);      // 100 B, 1.5 KiB, 126 MiB
std::string format_count(int64_t count);      // 1,234,567
std::string format_duration(double seconds);  // 40ms, 4.2s, 4m12s, 3h05m, 2d04h

}  // namespace leakline
