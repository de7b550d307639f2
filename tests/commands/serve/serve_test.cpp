// The exporter, fed by fakes: its totals, its text, and its HTTP server.

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/eventfd.h>

#include <csignal>
#include <random>
#include <sstream>
#include <thread>

#include "commands/serve/address.hpp"
#include "commands/serve/http_server.hpp"
#include "commands/serve/totals.hpp"
#include "engines/perf_event/layout.hpp"
#include "support/shell.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using namespace std::chrono_literals;

constexpr std::uint64_t second = 1'000'000'000;

CountedEvent event(const std::string& name, const std::string& unit = "", double scale = 1) {
  const events::Event described{.name = name, .canonical = name, .unit = unit, .scale = scale};
  return {.label = perf_event::label_of(described, {}), .event = described};
}

/// Totals, fed by hand and read from their text.
class Exporter {
 public:
  explicit Exporter(const tool::TotalsOptions& options = {},
                    const std::vector<CountedEvent>& events = {event("e")})
      : totals_(tool::Totals::of(events, options).value()) {}

  void sweep(std::vector<Slice> slices, std::uint64_t length_ns = second) {
    now_ns_ += length_ns;
    totals_.add({.slices = std::move(slices), .before_ns = now_ns_, .after_ns = now_ns_});
  }
  void take_up(std::vector<Slice> newcomers) {
    totals_.add({.before_ns = now_ns_, .after_ns = ++now_ns_, .newcomers = std::move(newcomers)});
  }
  void interval(const Usage& usage) { sweep({{.usages = {usage}}}); }

  std::string scrape() {
    totals_.mark_scraped();
    return tool::prometheus(totals_);
  }

  /// Of the one series that starts like this; -1 if there is none.
  double value(const std::string& series = "perftally_events_total") {
    std::istringstream lines{scrape()};
    double found = -1;
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with(series)) continue;
      EXPECT_EQ(found, -1) << line;
      found = std::stod(line.substr(line.rfind(' ')));
    }
    return found;
  }

  [[nodiscard]] std::size_t cgroups() const { return totals_.targets().size(); }

 private:
  tool::Totals totals_;
  std::uint64_t now_ns_ = 0;
};

TEST(Totals, EachIntervalIsScaledByItsOwnTimes) {
  Exporter exporter;
  exporter.interval({100, 10, 1});
  EXPECT_EQ(exporter.value(), 1000);
  exporter.interval({1, 10, 10});  // Scaling the sums would give 184.
  EXPECT_EQ(exporter.value(), 1001);
  EXPECT_THAT(exporter.scrape(),
              AllOf(HasSubstr("perftally_raw_events_total{event=\"e\",cpu=\"0\"} 101\n"),
                    HasSubstr("enabled_seconds_total{event=\"e\",cpu=\"0\"} 0.000000020\n"),
                    HasSubstr("running_seconds_total{event=\"e\",cpu=\"0\"} 0.000000011\n")));
}

TEST(Totals, TimeWithoutACounterIsMissingUntilItCanBeEstimated) {
  Exporter exporter;
  exporter.interval({0, 0, 0});
  EXPECT_EQ(exporter.value(), 0) << "a cgroup that did not run has counted nothing";
  exporter.interval({0, second / 2, 0});
  EXPECT_EQ(exporter.value(), -1);
  exporter.interval({10, second, second / 2});
  EXPECT_EQ(exporter.value(), 30);
  exporter.interval({0, second / 2, 0});
  EXPECT_EQ(exporter.value(), 30) << "a short wait for a counter leaves no gap";
  exporter.interval({0, second, 0});
  EXPECT_EQ(exporter.value(), -1);
  EXPECT_EQ(exporter.value("perftally_enabled_seconds_total"), 3);
  exporter.interval({100, second, second});
  EXPECT_EQ(exporter.value(), 280);
  exporter.interval({7, second / 2 + 1, 1});
  EXPECT_EQ(exporter.value(), 287) << "a turn that short is not scaled up";
  exporter.interval({100, second, second});
  EXPECT_EQ(exporter.value(), 437);
  EXPECT_EQ(exporter.value("perftally_dropped_readings_total"), 0);
}

TEST(Totals, ACgroupThatStopsOrEndsWithoutACounterIsEstimatedAtItsMean) {
  Exporter exporter;
  exporter.interval({100, second / 10, second / 10});
  exporter.interval({0, second / 5, 0});
  exporter.interval({0, 0, 0});
  EXPECT_EQ(exporter.value(), 300);
  exporter.sweep({{.usages = {Usage{0, second / 10, 0}}, .last = true}});
  EXPECT_EQ(exporter.value(), 400);

  Exporter never_counted;
  never_counted.sweep({{.usages = {Usage{0, second / 10, 0}}, .last = true}});
  EXPECT_EQ(never_counted.value(), -1);
}

TEST(Totals, LessThanAWholeTurnIsNotScaledUp) {
  Exporter exporter;
  exporter.interval({10'000'000, 10'000'000, 10'000'000});
  exporter.interval({80'000, 3'000'000, 200'000});  // Mostly the job's start, in the kernel.
  exporter.interval({0, 0, 0});
  EXPECT_NEAR(exporter.value(), 13'000'000, 200'000);
}

TEST(Totals, WhatWasCountedLateOrNeverSaysSo) {
  Exporter exporter;
  exporter.take_up({{0, "late", {Usage{}}}, {0, "brief", {Usage{}}, true}});
  exporter.sweep({{0, "late", {Usage{7, 1, 1}}}, {0, "old", {Usage{7, 1, 1}}}});
  EXPECT_EQ(exporter.value(R"(perftally_partial{cpu="0",cgroup="late"})"), 1);
  EXPECT_EQ(exporter.value(R"(perftally_partial{cpu="0",cgroup="brief"})"), 1);
  EXPECT_EQ(exporter.value(R"(perftally_partial{cpu="0",cgroup="old"})"), -1);
  EXPECT_EQ(exporter.value(R"(perftally_events_total{event="e",cpu="0",cgroup="brief"})"), -1);
}

TEST(Totals, AnEventThatThePmuMayLackHasNoValueUntilItCounts) {
  CountedEvent doubtful = event("e");
  doubtful.traits.doubts_zero = true;
  Exporter exporter{{}, {doubtful}};
  exporter.interval({0, second, second});
  EXPECT_EQ(exporter.value(), -1);
  EXPECT_EQ(exporter.value("perftally_event_unavailable"), 1);
  exporter.interval({5, second, second});
  exporter.interval({0, second, second});
  EXPECT_EQ(exporter.value(), 5);
  EXPECT_EQ(exporter.value("perftally_event_unavailable"), 0);
  EXPECT_EQ(exporter.value("perftally_dropped_readings_total"), 0);
}

TEST(Totals, FaultyReadingsAreLeftOutAndShown) {
  Exporter exporter;
  exporter.interval({5, second, second});
  exporter.interval({.raw = 1'000'000, .fault = Fault::went_backwards});
  EXPECT_EQ(exporter.value(), 5);
  exporter.interval({std::uint64_t{1} << 62, second, second / 8});
  EXPECT_EQ(exporter.value(), -1) << "a counter that stays faulty must not look idle";
  exporter.interval({5, second, second});
  EXPECT_EQ(exporter.value(), 10);
  EXPECT_EQ(exporter.value("perftally_dropped_readings_total"), 2);
  EXPECT_THAT(exporter.scrape(), HasSubstr(R"(reading_info{event="e",reason="impossible times)"));
}

TEST(Totals, NeverGoDownAndKeepToTheTrueRateWhateverTheMultiplexing) {
  for (const bool sum_cpus : {false, true}) {
    std::mt19937_64 random{7};
    Exporter exporter{{.sum_cpus = sum_cpus}};
    std::uint64_t sound_ns = 0;
    double highest = 0;
    for (int step = 0; step < 1000; ++step) {
      std::vector<Slice> slices;
      for (int cpu = 0; cpu < (sum_cpus ? 3 : 1); ++cpu) {
        const std::uint64_t enabled = random() % second;
        const std::uint64_t running = random() % 3 == 0 ? 0 : random() % (enabled + 1);
        const bool faulty = random() % 10 == 0;
        const Usage garbage{random(), random(), random(), Fault::enabled_exceeds_elapsed};
        slices.push_back({cpu, "", {faulty ? garbage : Usage{3 * running, enabled, running}}});
        sound_ns += faulty ? 0 : enabled;
      }
      exporter.sweep(slices);
      if (const double value = exporter.value(); value >= 0) {
        ASSERT_GE(value, highest);
        ASSERT_LE(value, 3 * sound_ns);
        highest = value;
      }
    }
    exporter.interval({3, 1, 1});
    EXPECT_EQ(exporter.value(), 3 * sound_ns + 3);
  }
}

TEST(Totals, DoNotWrap) {
  Exporter exporter;
  for (int step = 0; step < 5; ++step) exporter.interval({std::uint64_t{1} << 62, 1, 1});
  EXPECT_THAT(exporter.scrape(), HasSubstr("} 23058430092136939520\n"));
}

TEST(Totals, WhatEndsIsShownToEveryScraperAndThenDropped) {
  Exporter exporter;
  const Slice ending{0, "job", {Usage{7, 1, 1}}, true};
  exporter.sweep({ending});
  exporter.sweep({}, 100 * second);
  EXPECT_EQ(exporter.value(), 7) << "it waits for a first scrape";
  exporter.sweep({ending});
  EXPECT_EQ(exporter.value(), 14) << "one that comes back goes on";
  exporter.sweep({}, 29 * second);
  EXPECT_EQ(exporter.value(), 14) << "it waits for a second scraper";
  exporter.sweep({}, 2 * second);
  EXPECT_THAT(exporter.scrape(), Not(HasSubstr("job")));
  EXPECT_EQ(exporter.value("perftally_lost_endings_total"), 0);
}

TEST(Totals, AnOfflineCpuDoesNotEndASum) {
  Exporter exporter{{.sum_cpus = true, .linger = 0s}};
  const Slice online{0, "web", {Usage{1, 1, 1}}};
  exporter.sweep({online, {1, "web", {Usage{7, 1, 1}}, true}});
  EXPECT_EQ(exporter.value(R"(perftally_events_total{event="e",cgroup="web"})"), 8);
  exporter.sweep({online});
  EXPECT_EQ(exporter.value(), 9);
}

TEST(Totals, StayBoundedThoughNobodyScrapes) {
  Exporter exporter{{.most_ended = 10}};
  for (int job = 0; job < 500; ++job)
    exporter.sweep({{0, "job-" + std::to_string(job), {Usage{1, 1, 1}}, true}});
  EXPECT_EQ(exporter.cgroups(), 10);
  EXPECT_THAT(exporter.scrape(), HasSubstr("job-499"));
  EXPECT_EQ(exporter.value("perftally_lost_endings_total"), 490);
}

TEST(PrometheusText, HasBaseUnitsFlagsAndReasonsAndEachEventOnce) {
  std::vector events{event("clock", "msec", 1e-6),
                     event("energy", "Joules", 0.25),
                     event("dram", "MiB", 1.0 / 16384),
                     event("near"),
                     event("absent"),
                     event("elsewhere"),
                     event("near")};
  events[3].traits.flags = Flag::proxy;
  events[4].traits.unavailable = "no \"PMU\"";
  Exporter exporter{{}, events};
  Slice slice{.usages = {events.size(), Usage{6, 1, 1}}};
  slice.usages[5].reset();
  exporter.sweep({slice});
  EXPECT_EQ(exporter.value(R"(perftally_event_seconds_total{event="clock")"), 6e-9);
  EXPECT_EQ(exporter.value(R"(perftally_event_joules_total{event="energy")"), 1.5);
  EXPECT_EQ(exporter.value(R"(perftally_event_bytes_total{event="dram")"), 384);
  EXPECT_EQ(exporter.value(), 6);
  EXPECT_THAT(
      exporter.scrape(),
      AllOf(ContainsRegex("info.event=\"near\"[^\n]*flags=\"proxy\""),
            HasSubstr(R"(unavailable{event="absent",reason="no \"PMU\""} 1)"),
            Not(HasSubstr("total{event=\"absent\"")), Not(HasSubstr("{event=\"elsewhere\",cpu"))));

  events.back().event.encodings.push_back({.config = 1});
  EXPECT_THAT(tool::Totals::of(events, {}).error().cause, HasSubstr("both called"));
}

// These only parse: nothing may listen beyond loopback.
TEST(ListenAddress, IsOnLoopbackOrComesWithAWarning) {
  EXPECT_FALSE(tool::Address{}.warning());
  for (const char* text :
       {"80", ":80", "localhost:80", "127.8.9.1:80", "[::1]:80", "[::ffff:127.0.0.1]:80"})
    EXPECT_FALSE(tool::Address::parse(text).value().warning()) << text;
  for (const char* text :
       {"0.0.0.0:80", "[::]:80", "192.0.2.1:80", "[2001:db8::1]:80", "[::ffff:192.0.2.1]:80"})
    EXPECT_THAT(tool::Address::parse(text).value().warning().value_or(""), StartsWith(text));
  for (const char* text : {"", "127.0.0.1", "127.0.0.1:", ":65536", ":-1", "::1:80", "[::1]",
                           "[127.0.0.1]:80", "[]:80", "node.example:80", "127.1:80"})
    EXPECT_FALSE(tool::Address::parse(text)) << text;
}

/// The HTTP server on a thread of the test.
class Http : public ::testing::Test {
 protected:
  static constexpr std::size_t large = std::size_t{16} << 20;  ///< More than sockets buffer.

  void start(const tool::HttpLimits& limits) {
    std::signal(SIGPIPE, SIG_IGN);
    site_ = {.pages = {{"/", "text/plain", [] { return "small"; }},
                       {"/large", "text/plain", [] { return std::string(large, 'x'); }}},
             .limits = limits,
             .admit = [](int) { return Result<void>{}; },
             .on_tick = [] {},
             .alarm = alarm_.get(),
             .should_stop = [] { return true; }};
    thread_ = std::thread{[this] { EXPECT_TRUE(tool::serve_http(listener_.socket, site_)); }};
  }

  void TearDown() override {
    eventfd_write(alarm_.get(), 1);
    thread_.join();
  }

  os::Descriptor send(const std::string& request) {
    os::Descriptor client{socket(AF_INET, SOCK_STREAM, 0)};
    const sockaddr_in to{AF_INET, htons(listener_.address.port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
    ::send(client.get(), request.data(), request.size(), 0);
    return client;
  }

  /// Returns only when the server hangs up.
  static std::string rest_of(const os::Descriptor& client) {
    std::string text;
    char block[1 << 16];
    for (ssize_t got = 0; (got = read(client.get(), block, sizeof block)) > 0;)
      text.append(block, got);
    return text;
  }

  os::Descriptor stop_reading(const std::string& request) {
    os::Descriptor client = send(request);
    char first = 0;
    EXPECT_EQ(read(client.get(), &first, 1), 1);
    return client;
  }

  std::string ask(const std::string& request) {
    return rest_of(send(request + " HTTP/1.1\r\nConnection: close\r\n\r\n"));
  }

 private:
  tool::Listener listener_ = tool::listen_on({.port = 0}).value();
  os::Descriptor alarm_{eventfd(0, 0)};
  tool::HttpSite site_;
  std::thread thread_;
};

TEST_F(Http, AnswersOnlyGetAndHeadOfItsPagesAndOfAFairSize) {
  start({});
  EXPECT_THAT(ask("GET /?a=b"), AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("\r\n\r\nsmall")));
  EXPECT_THAT(ask("HEAD /"), AllOf(StartsWith("HTTP/1.1 200"), ::testing::EndsWith("\r\n\r\n")));
  EXPECT_THAT(ask("HEAD /x"), AllOf(StartsWith("HTTP/1.1 404"), ::testing::EndsWith("\r\n\r\n")));
  for (const std::string method : {"POST", "DELETE", "OPTIONS", "BREW"})
    EXPECT_THAT(ask(method + " /"), AllOf(StartsWith("HTTP/1.1 405"), HasSubstr("GET, HEAD")));
  EXPECT_THAT(rest_of(send("nonsense\r\n\r\n")), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(ask("GET /?" + std::string(20'000, 'x')), StartsWith("HTTP/1.1 4"));
  EXPECT_THAT(rest_of(send("POST / HTTP/1.1\r\nContent-Length: 99999\r\n\r\n")),
              StartsWith("HTTP/1.1 413"));
}

TEST_F(Http, AnyNumberOfStalledClientsBlockNobody) {
  start({.silence = 1h, .connections = 16});
  std::vector<os::Descriptor> stalled(200);
  for (int client = 0; client < 200; ++client)
    stalled[client] = send(client % 2 == 0 ? "" : "GET / HTTP/1.1\r\nHo");
  const os::Descriptor slow = stop_reading("GET /large HTTP/1.0\r\n\r\n");
  EXPECT_THAT(ask("GET /"), HasSubstr("small"));
  EXPECT_GT(ask("GET /large").size(), large);
  EXPECT_GT(rest_of(slow).size(), large);
  for (int client = 0; client < 200 - 16; ++client) EXPECT_EQ(rest_of(stalled[client]), "");
}

TEST_F(Http, UnreadAnswersAndUnparsedRequestsDoNotPileUp) {
  start({.silence = 1h});
  std::vector<os::Descriptor> slow(7);
  for (os::Descriptor& client : slow) client = stop_reading("GET /large HTTP/1.0\r\n\r\n");
  EXPECT_LT(rest_of(slow.front()).size(), large);
  EXPECT_GT(rest_of(slow.back()).size(), large);

  const os::Descriptor talker = send("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
  const std::string chatter(4 * large, 'x');
  EXPECT_LT(::send(talker.get(), chatter.data(), chatter.size(), 0), std::ssize(chatter));
}

TEST_F(Http, AClientThatHasClosedItsSideGetsItsWholeAnswer) {
  start({});
  const os::Descriptor client = send("GET /large HTTP/1.1\r\n\r\n");
  shutdown(client.get(), SHUT_WR);
  EXPECT_GT(rest_of(client).size(), large);
}

TEST_F(Http, SilentClientsAreDropped) {
  start({.silence = 50ms});
  EXPECT_EQ(rest_of(send("")), "");
  EXPECT_EQ(rest_of(send("GET / HT")), "");
}

/// Runs a script that has helpers.sh, and $fake for the tool with the fake meter.
Ran sh(const std::string& script) {
  const TempDir directory;
  Ran ran = shell(directory, R"(set -eo pipefail; . "$SOURCE/tests/commands/serve/helpers.sh"
      fake=perftally_fake_meter; export no_proxy='*'
      )" + script);
  EXPECT_EQ(ran.status, 0) << ran;
  return ran;
}

const std::string with_prometheus = R"(PATH=$("$SOURCE/scripts/unpack" prometheus)/usr/bin:$PATH
    )";

TEST(Serve, StopsCleanlyAndExplainsItsFailures) {
  const Ran ran = sh(R"sh(ulimit -Sn 100
      for signal in TERM INT; do
        start_serve $fake -e page-faults
        curl -fsS "$url" "${url%metrics}"
        awk '/open files/ && $4 == $5 { print "raised" }' /proc/$serve/limits
        $fake serve --listen $port || echo "status $?"
        kill -$signal $serve; wait $serve
      done
      for flags in '--listen nowhere' '-e duration_time' '-e nonsense' '--refresh 0' '-C 999'; do
        $fake serve --listen 0 $flags || echo -n "$? "
      done)sh");
  EXPECT_THAT(ran.out,
              AllOf(HasSubstr("perftally_events_total{event=\"page-faults\",cpu=\"1\"}"),
                    HasSubstr("href=\"metrics\""), HasSubstr("raised\nstatus 2\n2 2 2 2 2 ")));
  EXPECT_THAT(ran.err, AllOf(HasSubstr("Address already in use\n  fix: stop"),
                             HasSubstr("'nowhere' is not a numeric address and a port\n  fix: "),
                             HasSubstr("none of the events"), Not(HasSubstr("warning"))));
}

TEST(Serve, ListensOnIpv6) {
  if (!tool::listen_on({"::1", 0})) GTEST_SKIP() << "loopback has no IPv6 address";
  EXPECT_THAT(sh(R"(start_serve $fake --listen [::1]:0; echo "$url"; curl -gfsS "$url")").out,
              AllOf(StartsWith("http://[::1]:"), HasSubstr("perftally_event_seconds_total")));
}

/// The clients are run as users 54321 and 54322, who need no account.
class ServeAccess : public ::testing::Test {
 protected:
  void SetUp() override {
    if (shell({}, "setpriv --reuid 54321 true").status != 0) GTEST_SKIP() << "cannot change user";
    if (os::FileTree{}.read_integer("/proc/sys/kernel/perf_event_paranoid").value_or(1) <= 0)
      GTEST_SKIP() << "every user may count here";
  }

  /// `status USER URL [SETPRIV-FLAG]...` prints the status of a request.
  static Ran ask(const std::string& script) {
    return sh(R"sh(status() {
        setpriv --reuid "$1" "${@:3}" curl -qgso /dev/null -w '%{http_code} ' "$2"
      }
      )sh" + script);
  }
};

TEST_F(ServeAccess, OnlyThoseWhoMayCountOrAreAllowedGetAnAnswer) {
  const Ran ran = ask(R"sh(start_serve $fake
      for user in 0 54321 54321; do status $user "$url"; done
      start_serve $fake --allow 54322,nobody
      for user in 54321 54322 nobody; do status $user "$url"; done
      start_serve $fake --allow all
      status 54321 "$url"
      $fake serve --listen 0 --allow root,no-such-user || echo "status $?")sh");
  EXPECT_EQ(ran.out, "200 403 403 403 200 200 200 status 2\n");
  EXPECT_THAT(ran.err, AllOf(HasSubstr("refused a request: user 54321 may not count"),
                             HasSubstr("--allow 54321"), HasSubstr("no user 'no-such-user'")));
}

TEST_F(ServeAccess, UsersAreKnownOverIpv6AndMappedAddresses) {
  if (!tool::listen_on({"::1", 0})) GTEST_SKIP() << "loopback has no IPv6 address";
  const Ran ran = ask(R"sh(both() { status 0 "http://$1:$port/"; status 54321 "http://$1:$port/"; }
      start_serve $fake --listen '[::1]:0'; both '[::1]'
      start_serve $fake --listen '[::ffff:127.0.0.1]:0'; both 127.0.0.1
      start_serve $fake; both '[::ffff:127.0.0.1]')sh");
  EXPECT_EQ(ran.out, "200 403 200 403 200 403 ");
}

TEST_F(ServeAccess, AClientWithCapPerfmonGetsAnAnswer) {
  const std::string flags = "--inh-caps +perfmon --ambient-caps +perfmon";
  if (shell({}, "setpriv --reuid 54321 " + flags + " true").status != 0)
    GTEST_SKIP() << "cannot pass CAP_PERFMON on";
  EXPECT_EQ(ask("start_serve $fake; status 54321 $url " + flags + "; status 54321 $url").out,
            "200 403 ");
}

TEST(Serve, ReadsBetweenScrapes) {
  sh(R"sh(FAKE_CHURN=1 start_serve $fake -e page-faults --refresh 1
      scrapes=0
      runs_ahead() { curl -fsS "$url" >text; grep -q "job-$((++scrapes + 20))" text; }
      eventually runs_ahead)sh");
}

TEST(Serve, MemoryIsFlatOverTenThousandScrapesWhileCgroupsComeAndGo) {
  std::istringstream growth{sh(R"sh(
      FAKE_CGROUPS=web FAKE_CHURN=1 start_serve $fake -e page-faults --linger 0
      scrape() { curl -fsS "${@:2}" "$url?[1-$1]" | grep -c '^perftally_lost_endings_total 0'; }
      scrape 500 >/dev/null
      memory=$(resident_kib) open=$(descriptors)
      scrape 8000
      scrape 2000 -H 'Connection: close'
      echo $(($(resident_kib) - memory)) $(($(descriptors) - open)))sh")
                                .out};
  int kept_alive = 0, closed = 0, kib = 0, descriptors = 0;
  ASSERT_TRUE(growth >> kept_alive >> closed >> kib >> descriptors);
  EXPECT_EQ(kept_alive + closed, 10'000);
  EXPECT_LE(kib, 128);
  EXPECT_LE(descriptors, 1);  // The last client's may not be closed yet.
}

TEST(Serve, PrometheusReadsBackOddNamesAndTheirRates) {
  const Ran ran = sh(with_prometheus + R"sh(
      names=$'a"} 1,b\\xff\\,c\nd,e\xff,e\xfe,e\xef\xbf\xbdff,\xc3\xa9\xf0\x9f\x98\x80'
      FAKE_CGROUPS=$names$',\xed\xa0\x80\xc0\xaf\xe2\x82' \
        start_serve $fake -e cpu-clock,page-faults,duration_time,cpu-clock --sum-cpus
      curl -fsS "$url" | tee text | promtool check metrics
      test -z "$(grep -v '^#' text | sed 's/ [^ ]*$//' | sort | uniq -d)"
      start_prometheus $port
      has_samples() { promtool query instant $api 'sum_over_time(up[1m]) > 2' | grep -q '=>'; }
      eventually has_samples
      promtool query instant -o json $api 'round(rate(perftally_event_seconds_total[1m])
          / rate(perftally_enabled_seconds_total[1m]), 0.001)' |
        jq -c 'sort_by(.value[1]) | map([.metric.cgroup, (.value[1] | tonumber)])')sh");
  EXPECT_EQ(ran.out, R"([["a\"} 1",1],["b\\xff\\",2],["c\nd",3],["e�ff",4],["e�fe",5],)"
                     R"(["e�ef�bf�bdff",6],["é😀",7],["�ed�a0�80�c0�af�e2�82",8]])"
                     "\n");
}

TEST(Packaging, PromtoolAcceptsTheConfigurationsAndTheRulesAnswerRightly) {
  sh(with_prometheus + R"(cd "$SOURCE/packaging"
      promtool check config --lint-fatal prometheus.yml
      promtool check config --agent prometheus-agent.yml
      promtool test rules ../tests/commands/serve/rules_test.yml)");
}

TEST(Packaging, SystemdAcceptsTheUnit) {
  if (shell({}, "command -v systemd-analyze").status != 0) GTEST_SKIP() << "there is no systemd";
  const Ran ran = sh(R"(
      sed "s|^ExecStart=|&$BUILD/bin/|" "$SOURCE/packaging/perftally.service" >perftally.service
      systemd-analyze verify --recursive-errors=no ./perftally.service)");
  EXPECT_THAT(ran.err, Not(HasSubstr("perftally")));
}

}  // namespace
}  // namespace perftally::testing
