// Makes one report of many hosts' reports, taking one at a time. Its memory grows with the number
// of different leaks, and by a few bytes for each rank.
#pragma once

#include "report/hosts/merged_findings.h"
#include "report/hosts/summary.h"

namespace leakline {

class Merger {
 public:
  // `top` is as for analyze().
  explicit Merger(size_t top, size_t most_processes = 512);
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  // `its_top` is what the part was analysed with. `host` is added to its sentences.
  void add(const Assessment& part, const std::string& host = "", size_t its_top = Summary::kTop);
  // Something that makes the trace incomplete.
  void add_problem(std::string sentence) { problems_.add(std::move(sentence)); }
  Assessment finish() &&;

 private:
  // Keeps the first few different sentences, and counts the others.
  class Sentences {
   public:
    void add(std::string sentence);
    // `what` names those that were left out.
    [[nodiscard]] std::vector<std::string> all(std::string_view what) const;

   private:
    std::vector<std::string> kept_;
    int64_t more_ = 0;
  };

  void add_explanation(const Report& part, Explanation explanation);
  void add_end(std::optional<PostMortem>& gravest, const Report& part,
               const std::optional<PostMortem>& end);
  void add_sentences(const Assessment& part, const std::string& host);

  size_t top_;
  size_t parts_ = 0;
  Assessment merged_;
  Catalogue catalogue_;
  MergedFindings findings_{merged_.report.findings, catalogue_};
  MergedFindings undecided_{merged_.report.undecided, catalogue_};
  std::map<std::string, std::vector<size_t>> explanations_;
  Sentences problems_;
  Sentences warnings_;
  Sentences doubts_;
  std::map<std::string, size_t> idle_rules_;  // how many hosts have each such warning
};

}  // namespace leakline
