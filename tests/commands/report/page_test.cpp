// The page of `perftally report --html`, used in a browser.

#include "commands/report/browser.hpp"
#include "commands/report/recordings.hpp"

namespace perftally::testing {
namespace {

using ::testing::IsEmpty;

constexpr int row_height = 19;
constexpr const char* image_tag = "</script><img src=x onerror=alert(1)>";

/// Under "all" and "app", in the order of names: `<script>` 0-40%, `main` 40-100%.
void use_flame_graph(Browser& browser) {
  const auto click = [&](double across, int row) {
    browser.click("canvas", across, row * row_height + 9);
    return browser.text(".name");
  };
  EXPECT_EQ(click(0.2, 2), "<script>");
  EXPECT_THAT(browser.text(".figures"), HasSubstr("40.00% total · 0.00% self · 2 samples"));
  EXPECT_EQ(click(0.7, 3), image_tag) << "the zoomed frame's callees fill the width";
  browser.click(".reset");
  EXPECT_EQ(click(0.7, 3), "work");

  browser.press("Escape");
  for (const char* key : {"ArrowDown", "ArrowDown", "ArrowLeft", "Enter"}) browser.press(key);
  EXPECT_EQ(click(0.9, 3), "bad\\xff&amp;\"");
  browser.press("Escape");
}

void search(Browser& browser) {
  const std::string pixel = "[..." + Browser::shown("canvas") +
                            ".getContext('2d').getImageData(900, 3 * 19 + 2, 1, 1).data]";
  const json unmatched = browser.evaluate(pixel);
  browser.type("/WORK");
  EXPECT_EQ(browser.text(".matched"), "No match");
  browser.press("Escape");
  browser.type("/work");
  EXPECT_EQ(browser.text(".matched"), "90.00% matched, in 2 places") << "recursion counts once";
  EXPECT_NE(browser.evaluate(pixel), unmatched);
  browser.press("Enter");
  EXPECT_THAT(browser.text(".figures"), HasSubstr("60.00% total"));
  browser.press("Escape");
  EXPECT_EQ(browser.evaluate(pixel), unmatched);
  browser.type("/alert(1");
  EXPECT_THAT(browser.text(".matched"), HasSubstr("30.00%")) << "no pattern, so plain text";
  browser.press("Escape");
  browser.type("/^(bad|main)");
  EXPECT_THAT(browser.text(".matched"), HasSubstr("70.00%"));
  browser.press("Escape");
}

void use_tables_and_themes(Browser& browser) {
  EXPECT_THAT(browser.text("table"), AllOf(HasSubstr("<script>"), HasSubstr(image_tag)));
  browser.click("tbody:nth-of-type(2) button");
  EXPECT_THAT(browser.text(".matched"), HasSubstr("10.00%"));
  browser.click("th:nth-child(2) button");
  EXPECT_EQ(browser.text("tbody:nth-of-type(2) td:nth-child(2)"), "60.00%");
  browser.click("section nav button:nth-child(4)");
  EXPECT_THAT(browser.text("table"), HasSubstr("thread"));

  const std::string paper = "getComputedStyle(document.body).backgroundColor";
  const json light = browser.evaluate(paper);
  browser.call("Emulation.setEmulatedMedia",
               json::parse(R"({"features": [{"name": "prefers-color-scheme", "value": "dark"}]})"));
  EXPECT_NE(browser.evaluate(paper), light);
  browser.click("#theme");
  EXPECT_EQ(browser.evaluate(paper), light);
}

void use_large_graph(Browser& browser) {
  browser.click("main > .tabs > nav button:nth-child(2)");
  EXPECT_GT(browser.evaluate("flames[1].stacks.size"), 200'000);
  browser.type("/deepest");
  browser.press("Enter");
  EXPECT_EQ(browser.text(".name"), "deepest");
  const int scrolled = browser.evaluate(Browser::shown(".viewport") + ".scrollTop");
  browser.click(".viewport", 0.5, 5000 * row_height + 9 - scrolled);
  EXPECT_EQ(browser.text(".name"), "deep") << "its caller, 5,000 rows down";
}

using Page = Recordings;

// One test, since a browser is slow to start.
TEST_F(Page, ZoomsSearchesAndKeepsNamesAsText) {
  if (sh("command -v chromium").status != 0) GTEST_SKIP() << "no chromium on PATH";
  file.event("<b>cycles", with(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_ID));
  file.event("large", with(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_ID));
  start();
  add({"<script>", image_tag, "work"}, {.period = 30});
  add({"<script>", "bad\xff&amp;\""}, {.period = 10});
  add({"main", "work", "<!--", "work"}, {.period = 60});
  Stack stack(5000, "deep");
  stack.back() = "deepest";
  add(stack, {.event = 1});
  for (int sample = 0; sample < 200; ++sample) {
    stack = Stack(1000, "a");
    stack.front() = "{{body}}" + std::to_string(sample);
    add(stack, {.event = 1});
  }
  const Ran ran = report("--html page.html");
  ASSERT_EQ(ran.status, 0) << ran;

  Browser browser{directory / "page.html"};
  use_flame_graph(browser);
  search(browser);
  use_tables_and_themes(browser);
  use_large_graph(browser);
  EXPECT_EQ(
      browser.evaluate("[document.querySelectorAll('img, b').length, document.scripts.length]"),
      json::parse("[0, 4]"));
  EXPECT_THAT(browser.complaints, IsEmpty());
  EXPECT_EQ(browser.requests, 1);

  EXPECT_EQ(browser.evaluate("fetch('data:,').then(() => 'loaded', () => 'refused')"), "refused");
}

}  // namespace
}  // namespace perftally::testing
