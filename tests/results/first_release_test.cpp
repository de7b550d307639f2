// saved/ holds what `stat --save` wrote in the first release, commit 741536f. Every command that
// reads results must take those files for good, so never edit or renew them.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class FirstRelease : public Tool {
 protected:
  void SetUp() override { ASSERT_EQ(sh(R"(cp "$SOURCE"/tests/results/saved/*.json .)").status, 0); }

  json answer(const std::string& arguments) {
    const Ran ran = sh("perftally " + arguments + " --json");
    EXPECT_EQ(ran.status, 0) << arguments << '\n' << ran;
    return json::parse(ran.out);
  }
  json changes(const std::string& files) {
    return answer("compare " + files)["comparisons"][0]["changes"];
  }
  static json whole(const json& saved) { return saved.value("total", saved); }

  const std::vector<std::string> successes{"attached.json", "denied.json",  "intervals.json",
                                           "plain.json",    "regions.json", "repeatable.json",
                                           "repeats.json",  "threads.json"};
  const std::vector<std::string> readers{"compare plain.json", "merge", "metrics"};
};

TEST_F(FirstRelease, MergeKeepsEveryCountAndMetric) {
  for (const std::string& file : successes) {
    const json saved = whole(load(file));
    const json merged = answer("merge " + file);
    for (const json& count : saved["counts"]) {
      const json kept = row(merged, count["event"]);
      for (const char* key : {"counted_as", "value", "unit", "scale", "status", "flags", "engine"})
        EXPECT_EQ(kept[key], count[key]) << file << ' ' << key;
      EXPECT_EQ(kept.value("reason", ""), count.value("reason", "")) << file;
    }
    EXPECT_EQ(merged["metrics"], saved["metrics"]) << file;
  }
  EXPECT_EQ(answer("merge failed.json")["exit_status"], 3);
}

TEST_F(FirstRelease, MergeAddsThemUp) {
  const std::string merge = "merge repeats.json intervals.json threads.json regions.json";
  const json all = answer(merge);
  EXPECT_EQ(row(all, "page-faults")["values"], json({1144, 11150, 11151, 5183}));
  EXPECT_EQ(value(find(all["regions"], "name", "all"), "page-faults"), 4002);
  EXPECT_THAT(sh("perftally " + merge).out,
              AllOf(HasSubstr("sum of 4 files"), HasSubstr("#2 is "),
                    HasSubstr("region all · 1 call · in 1 of 4 files"), HasSubstr("3,002 self"),
                    HasSubstr("the commands differ")));
}

TEST_F(FirstRelease, CompareTakesEveryCountRunAndRegion) {
  for (const std::string& file : successes) {
    const json saved = whole(load(file));
    const json found = changes(std::string{file}.append(" ").append(file));
    for (const json& count : saved["counts"]) {
      if (count["value"].is_null()) continue;
      EXPECT_EQ(find(found, "event", count["event"])["baseline"]["mean"], count["value"]) << file;
    }
  }
  EXPECT_EQ(changes("plain.json repeats.json")[1]["candidate"]["runs"], json({1143, 1145, 1144}));
  EXPECT_EQ(changes("-e cycles,page-faults plain.json plain.json")[1]["baseline"]["reason"],
            "this VM exposes no PMU");
  EXPECT_EQ(find(changes("regions.json regions.json"), "region",
                 "parse, \"quickly\"")["baseline"]["mean"],
            2000);
  EXPECT_EQ(answer("compare --fail-above instructions=0 repeatable.json repeatable.json")["gate"],
            "passed");
  EXPECT_THAT(sh("perftally compare plain.json failed.json").err, HasSubstr("exited with 3"));
}

TEST_F(FirstRelease, MetricsComeOutAsTheyDidThen) {
  const auto metric = [](const json& result, const char* name) {
    return find(whole(result)["metrics"], "name", name)["value"];
  };
  for (const auto& [file, name] : {std::pair{"plain.json", "cpus-utilized"},
                                   {"threads.json", "cpus-utilized"},
                                   {"repeatable.json", "unconditional-branch-share"}})
    EXPECT_EQ(metric(answer(std::string{"metrics "} + file), name), metric(load(file), name));
  for (const std::string& file : successes)
    EXPECT_TRUE(metric(answer("metrics -M ipc " + file), "ipc").is_null()) << file;
}

TEST_F(FirstRelease, AByteOrderMarkOrCrlfChangesNothing) {
  for (const std::string& reader : readers) {
    sh("cp plain.json copy");
    const json expected = answer(reader + " copy");
    for (const std::string edit : {R"(1s/^/\xef\xbb\xbf/)", R"(s/$/\r/)"}) {
      ASSERT_EQ(sh("sed -i '" + edit + "' copy; cmp plain.json copy").status, 1);
      EXPECT_EQ(answer(reader + " copy"), expected) << reader << ' ' << edit;
    }
    sh(R"(sed 's/$/\r/' plain.json >copy)");
    EXPECT_EQ(answer(reader + " copy"), expected) << reader;
  }
}

TEST_F(FirstRelease, ANewerFormatIsRefusedByName) {
  sh(R"(sed 's/"format": 1/"format": 2/' plain.json >newer)");
  for (const std::string& reader : readers) {
    const Ran ran = sh("perftally " + reader + " newer");
    EXPECT_EQ(ran.status, 2) << reader;
    EXPECT_THAT(ran.err, HasSubstr("newer has format 2, and this version reads 1")) << reader;
  }
}

}  // namespace
}  // namespace perftally::testing
