#include <random>

#include "report/base/words.h"
#include "report/keepers/python/source.h"
#include "tests/unit/catch.h"

namespace leakline {
namespace {

// "2:np.log(x)", with a star if an argument is new.
std::string calls_in(std::string_view source) {
  std::vector<std::string> calls;
  for (const Statement& statement : parse_statements(source)) {
    for (const SourceCall& call : statement.calls)
      calls.push_back(std::to_string(call.line) + ':' + joined({call.callee, call.method}, "→") +
                      '(' + joined({call.names.begin(), call.names.end()}, ",") + ')' +
                      (call.has_new_argument ? "*" : ""));
  }
  return joined(calls, " ");
}

TEST_CASE("a variable goes to the innermost call around it", "[source]") {
  CHECK(calls_in("d = np.log(cdist(batch, centres, metric=m))") ==
        "1:np.log(cdist)* 1:cdist(batch,centres,m)");
  CHECK(calls_in("Prompt(**body)") == "1:Prompt(body)");
  CHECK(calls_in("f([a, b.size], 2 * c)") == "1:f(a,b,c)*");
  CHECK(calls_in("con.execute(query).fetchone()[0]") ==
        "1:con.execute(query) 1:con.execute→fetchone()");
  CHECK(calls_in("if (a) and not (b): return (c)").empty());
}

TEST_CASE("strings and comments hide what is in them", "[source]") {
  CHECK(calls_in("f('g(x)\\'', \"#\")  # h(y)\n'''\nk(z)\n'''\nm(\n  w)") == "1:f() 5:m(w)");
}

TEST_CASE("a file gives the same calls however it was saved", "[source]") {
  const std::string expected = "2:f(a,b) 4:g(c)";
  CHECK(calls_in("def run(a, b):\n    f(a, \\\n b)\n    g(c)\n") == expected);
  CHECK(calls_in("\xef\xbb\xbf"
                 "def run(a, b):\r\n\tf(a, \\\r\n b)\r\n\tg(c)") == expected);
}

TEST_CASE("a statement belongs to the innermost function around it", "[source]") {
  const auto statements =
      parse_statements("def outer(a=1):\n  def inner(b):\n\n    return b\n  x = (1,\n2)\ny = 3\n");
  std::vector<int> functions;
  for (const int line : {1, 2, 4, 6, 7})
    functions.push_back(statement_at(statements, line)->function);
  CHECK(functions == std::vector{1, 2, 2, 1, 0});
  CHECK(statement_at(statements, 3) == nullptr);
  CHECK(statements[0].defines == "outer");
  CHECK(statements[0].names == std::set<std::string>{"a"});
  CHECK(statements[2].returns);
}

TEST_CASE("any text gives statements in order, with their calls inside them", "[source]") {
  const std::vector<std::string> pieces = {"def ", "f",      "a.b",  "(",  ")",  "[",      "]",
                                           "'",    "\"\"\"", "\\",   "\n", "  ", "#",      ",",
                                           "\r\n", "*",      "\xff", ".",  "=",  "return "};
  std::mt19937 random(27);
  for (int round = 0; round < 2000; ++round) {
    std::string source;
    for (size_t count = random() % 40; count > 0; --count)
      source += pieces[random() % pieces.size()];
    int last = 0;
    bool is_in_order = true;
    for (const Statement& statement : parse_statements(source)) {
      is_in_order &= statement.first_line > last && statement.last_line >= statement.first_line;
      last = statement.last_line;
      for (const SourceCall& call : statement.calls)
        is_in_order &=
            call.line >= statement.first_line && call.line <= last && !call.callee.empty();
    }
    INFO(source);
    REQUIRE(is_in_order);
    REQUIRE(last <= std::ranges::count(source, '\n') + 1);
  }
}

}  // namespace
}  // namespace leakline
