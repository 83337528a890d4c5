#include "report/analyze/job/suppressions.h"

#include <fnmatch.h>

#include <random>

#include "interpose/format/pattern.h"
#include "tests/unit/catch.h"

namespace leakline {
namespace {

using format::matches_pattern;

Suppressions from(std::string_view text) {
  Suppressions rules;
  rules.add_text(text, "x.supp");
  return rules;
}

std::string listed(std::string_view text) {
  std::string list;
  const Suppressions read = from(text);
  for (const Rule& rule : read.rules()) list += rule.text + '|';
  return list;
}

std::string error_of(std::string_view text) {
  try {
    from(text);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

TEST_CASE("patterns agree with fnmatch once their anchors are spelled out", "[suppressions]") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto word = [&](std::string_view alphabet) {
      std::string text(1 + random() % 6, ' ');
      for (char& c : text) c = alphabet[random() % alphabet.size()];
      return text;
    };
    for (int i = 0; i < 100; ++i) {
      const std::string body = word("ab*");
      const std::string text = word("ab");
      const bool start = random() % 2 == 0;
      const bool end = random() % 2 == 0;
      const std::string pattern = (start ? "^" : "") + body + (end ? "$" : "");
      const std::string glob = (start ? "" : "*") + body + (end ? "" : "*");
      INFO(pattern << " on " << text);
      REQUIRE(matches_pattern(pattern, text) == (fnmatch(glob.c_str(), text.c_str(), 0) == 0));
    }
  }
  CHECK_FALSE(matches_pattern("*", ""));
  CHECK(matches_pattern("BatchLoop$.step", "BatchLoop$.step"));
}

TEST_CASE("each type of rule looks at its own things", "[suppressions]") {
  Frame frame;
  frame.function = "ns::fill(int)";
  frame.file = "/src/pool.cc";
  frame.module = "/lib/libpool.so";
  const Frame unknown;
  const auto hides = [&](std::string_view rule, Kind kind) {
    return !from(rule).matches(kind, {&unknown, &frame}, {"/shard_1", "/shard_2"}).empty();
  };
  CHECK(hides("leak:ns::fill", Kind::heap));
  CHECK(hides("any:pool.cc$", Kind::fd));
  CHECK(hides("any:libpool.so", Kind::shm));
  CHECK_FALSE(hides("any:shard", Kind::shm));
  CHECK(hides("fd:fill", Kind::fd));
  CHECK(hides("fd:shard", Kind::fd));
  CHECK_FALSE(hides("fd:fill", Kind::heap));
  CHECK(hides("name:^/shard_*", Kind::shm));
  CHECK_FALSE(hides("name:shard_1", Kind::shm));
  CHECK_FALSE(hides("name:fill", Kind::shm));
  CHECK_FALSE(hides("untraced:*", Kind::heap));
  CHECK(from("name:*").matches(Kind::heap, {&frame}, {}).empty());
  CHECK(from("shm:a").matches(Kind::fd, {}, {"a"}).empty());
  CHECK(from("heap:a").has_stack_rules());
}

TEST_CASE("a rule can name one line of one file", "[suppressions]") {
  Frame frame;
  frame.file = "/src/app/train.py";
  frame.line = 19;
  const auto hides = [&](std::string_view rule) {
    return !from(rule).matches(Kind::heap, {&frame}, {}).empty();
  };
  for (const char* rule : {"leak:train.py:19", "heap:app/train.py:19", "growing:./app/train.py:19",
                           "leak:/src/app/train.py:19", "leak:*.py:19", "leak:train.py:19$"})
    CHECK(hides(rule));
  for (const char* rule : {"leak:train.py:1", "leak:train.py:190", "leak:rain.py:19",
                           "fd:train.py:19", "leak:^train.py:19"})
    CHECK_FALSE(hides(rule));
}

TEST_CASE("the built-in rules are narrow", "[suppressions]") {
  Suppressions rules;
  rules.add_built_in();
  const auto libomp = rules.matches(Kind::shm, {}, {"/dev/shm/__KMP_REGISTERED_LIB_41_0"});
  CHECK((libomp.size() == 1 && libomp.front()->built_in));
  CHECK(rules.match_untraced("/sbin/ldconfig -p") != nullptr);
  CHECK(rules.match_untraced("./my-ldconfig") == nullptr);
  CHECK(rules.match_untraced("static-tool /sbin/ldconfig") == nullptr);
  CHECK_FALSE(rules.has_stack_rules());
}

TEST_CASE("an untidy file reads like a clean one", "[suppressions]") {
  const std::vector<std::pair<std::string, std::string>> rules = {
      {"leak", "operator new"}, {"heap", "ns::f()::{lambda()#1}"}, {"name", "/a_*"}};
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto any = [&](std::initializer_list<const char*> choices) {
      return std::string(choices.begin()[random() % choices.size()]);
    };
    const auto blank = [&] { return any({"", " ", "\t", "  "}); };
    const std::string newline = any({"\n", "\r\n", "\r"});
    std::string text;
    for (const auto& [type, pattern] : rules) {
      for (const std::string& part :
           {blank(), any({"", "# leak:no"}), newline, blank(), type, blank(), any({":"}), blank(),
            pattern, any({"", " # why"}), blank(), newline}) {
        text += part;
      }
    }
    std::string bytes = any({"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"});
    const std::string mark = bytes;
    for (const char c : text) {
      if (mark == "\xfe\xff") bytes += '\0';
      bytes += c;
      if (mark == "\xff\xfe") bytes += '\0';
    }
    REQUIRE(listed(bytes) == "leak:operator new|heap:ns::f()::{lambda()#1}|name:/a_*|");
  }
  using std::string_view_literals::operator""sv;
  CHECK(listed("\xff\xfe\x66\0d\0:\0\xe9\0\xac\x20\x3d\xd8\x00\xde"sv) == "fd:é€😀|");
}

TEST_CASE("a bad line is named with its number", "[suppressions]") {
  CHECK(error_of("leak:a\r\n\r\nrace:b").starts_with("x.supp:3: expected TYPE:PATTERN"));
  CHECK(error_of("thread::spawn").starts_with("x.supp:1: expected TYPE:PATTERN"));
  CHECK(error_of("#\rleak").starts_with("x.supp:2: "));
  CHECK(error_of("leak: # nothing") == "x.supp:1: no pattern after \"leak:\"");
  CHECK(error_of("\x1b[2J").find('\x1b') == std::string::npos);
  Suppressions rules;
  CHECK_THROWS_WITH(rules.add_file("/"), "/: cannot read suppressions: Is a directory");
  CHECK_THROWS_AS(rules.add_file("/no/such/file"), std::runtime_error);
  CHECK_THROWS_AS(rules.add_text("leak:a\nb", "x"), std::runtime_error);
  CHECK(rules.rules().empty());
}

}  // namespace
}  // namespace leakline
