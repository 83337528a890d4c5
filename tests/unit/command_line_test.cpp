#include <random>
#include <sstream>

#include "report/base/words.h"
#include "report/model/process_text.h"
#include "tests/unit/catch.h"

namespace leakline {
namespace {

// A bar separates the words.
std::string kept_of(const std::string& command) {
  std::vector<std::string> words;
  std::istringstream text(command);
  for (std::string word; std::getline(text, word, '|');) words.push_back(word);
  return joined(without_values(words), " ");
}

TEST_CASE("a command keeps its program, its script and the names of its options", "[command]") {
  const std::initializer_list<std::pair<const char*, const char*>> cases = {
      {"./job|--token=x|--password|x|https://u:x@h/", "./job --token=*** --password *** ***"},
      {"mysql|-px|-u|root|-token=x|-5", "mysql -p*** -u *** -token=*** ***"},
      {"env|HF_TOKEN=x|python|train.py", "env HF_TOKEN=*** *** ***"},
      {"python3.11|-uB|-W|ignore|train.py|--lr|3|db.url=x",
       "python3.11 -uB -W *** train.py --lr *** db.url=***"},
      {"/v/bin/python|-um|torch.distributed.run|x.py",
       "/v/bin/python -um torch.distributed.run ***"},
      {"python|-mpytest|-m|x", "python -mpytest -m ***"},
      {"python|-c|from multiprocessing.spawn import x|--multiprocessing-fork",
       "python -c from multiprocessing.spawn *** --multiprocessing-fork"},
      {"python|-c|login('x')|x.py", "python -c *** ***"},
      {"python|-|x", "python - ***"},
      {"python|runs/lr=0.1/train.py|a=b.py", "python runs/lr=0.1/train.py a=***"},
      {"python|https://me:x@host/train.py", "python ***"},
      {"sh|-c|curl -H x", "sh -c curl ***"},
      {"sh|-c|--|TOKEN=x curl", "sh -c -- ***"},
      {"bash|-eo|pipefail|run.sh|x", "bash -eo *** run.sh ***"},
      {"bash|-s|x", "bash -s ***"},
      {"java|-Xmx4g|-Ddb.url=x|-cp|lib|org.acme.Main|x",
       "java -X*** -Ddb.url=*** -cp *** org.acme.Main ***"},
      {"java|@options|x", "java *** ***"},
      {"java|--enable-preview|Main|x", "java --enable-preview *** ***"},
      {"julia|--threads|4|fit.jl|x.jl", "julia --threads *** fit.jl ***"},
      {"python_embedder|x.py", "python_embedder ***"},
      {"./job|--api-key|--looks-like-an-option|eHh4eA==", "./job --api-key *** ***"}};
  for (const auto& [command, kept] : cases) CHECK(kept_of(command) == kept);
}

TEST_CASE("no secret gets through, wherever it stands", "[command]") {
  const std::vector<std::vector<std::string>> starts = {{"./job"},
                                                        {"python", "-u", "train.py"},
                                                        {"python", "-m", "x"},
                                                        {"python", "-c", "pass"},
                                                        {"sh", "run.sh"},
                                                        {"java", "-jar", "x.jar"},
                                                        {"perl", "-e", "1"},
                                                        {"node", "--inspect"}};
  const std::vector<std::string> others = {"-v",     "--fast", "--", "-",  "3",
                                           "--lr=1", "-m",     "-c", "a=b"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string secret;
    while (secret.size() < 12) secret += "abcXYZ019_-+/"[random() % (secret.empty() ? 9 : 13)];
    const std::vector<std::vector<std::string>> ways = {{secret},
                                                        {"--with=" + secret},
                                                        {"--with", secret},
                                                        {"-p" + secret},
                                                        {"-p", secret},
                                                        {"KEY=" + secret},
                                                        {secret + "=="},
                                                        {"https://me:" + secret + "@host"},
                                                        {"--token", "--" + secret},
                                                        {"--secret", secret + ".py"},
                                                        {"-H", "Bearer: " + secret}};
    std::vector<std::string> command = starts[random() % starts.size()];
    for (size_t more = random() % 3; more > 0; --more)
      command.push_back(others[random() % others.size()]);
    std::ranges::copy(ways[random() % ways.size()], std::back_inserter(command));
    INFO(joined(command, " "));
    const std::vector<std::string> kept = without_values(command);
    REQUIRE(kept.size() == command.size());
    REQUIRE(joined(kept, " ").find(secret.substr(0, 6)) == std::string::npos);
    // The report does this again to what the library has kept.
    REQUIRE(without_values(kept) == kept);
  }
}

}  // namespace
}  // namespace leakline
