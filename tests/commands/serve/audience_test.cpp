// Whom the exporter answers: how a client's user is found, and the rules.

#include "commands/serve/audience.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "commands/serve/address.hpp"
#include "support/files.hpp"

namespace perftally::testing {
namespace {

/// A connection on loopback, with both of its ends.
struct Connected {
  explicit Connected(const tool::Listener& listener) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    getsockname(listener.socket.get(), address, &size);
    client = os::Descriptor{socket(storage.ss_family, SOCK_STREAM, 0)};
    EXPECT_EQ(connect(client.get(), address, size), 0);
    server = os::Descriptor{accept(listener.socket.get(), nullptr, nullptr)};
  }

  os::Descriptor client;
  os::Descriptor server;
};

void expect_owned_by_client(const Connected& ends) {
  struct stat client {};
  fstat(ends.client.get(), &client);
  for (const auto& owner : {tool::identify_peer(ends.server.get()).owner,
                            tool::owner_in_socket_tables(ends.server.get())}) {
    ASSERT_TRUE(owner);
    EXPECT_EQ(owner->user, geteuid());
    EXPECT_EQ(owner->inode, client.st_ino);
  }
}

TEST(ServePeer, IsKnownUntilItClosesItsSocketAndNeverPassesForRootOrRemoteThen) {
  for (const char* host : {"127.0.0.1", "127.3.2.1", "::1", "::ffff:127.0.0.1"}) {
    SCOPED_TRACE(host);
    const auto listener = tool::listen_on({host, 0});
    if (!listener) GTEST_SKIP() << "loopback has no address " << host;
    Connected ends{*listener};
    expect_owned_by_client(ends);
    shutdown(ends.client.get(), SHUT_WR);
    expect_owned_by_client(ends);

    ends.client.reset();
    EXPECT_FALSE(tool::identify_peer(ends.server.get()).owner);
    EXPECT_TRUE(tool::identify_peer(ends.server.get()).is_local);
    EXPECT_FALSE(tool::owner_in_socket_tables(ends.server.get()));
  }
}

class ServeAudience : public ::testing::Test {
 protected:
  ServeAudience() { set_paranoid("2"); }

  void set_paranoid(const char* level) { root.write("proc/sys/kernel/perf_event_paranoid", level); }
  bool admits(const tool::Peer& peer) {
    return static_cast<bool>(audience.admit(peer, os::FileTree{root.path()}));
  }

  const tool::Peer stranger{.owner = {{.user = 54321, .inode = 77}}};
  TempDir root;
  tool::Audience audience;
};

TEST_F(ServeAudience, FollowsPerfEventParanoid) {
  for (const char* level : {"3", "1"}) {
    set_paranoid(level);
    EXPECT_FALSE(admits(stranger));
    EXPECT_FALSE(admits({}));
    EXPECT_TRUE(admits({.owner = {{.user = 0}}}));
    EXPECT_TRUE(admits({.owner = {{.user = geteuid()}}}));
  }
  set_paranoid("0");
  EXPECT_TRUE(admits(stranger));
}

TEST_F(ServeAudience, AnAddressBeyondLoopbackAdmitsOtherMachinesButNoMoreLocalUsers) {
  EXPECT_FALSE(admits({.is_local = false}));
  audience.other_machines = true;
  EXPECT_TRUE(admits({.is_local = false}));
  EXPECT_FALSE(admits(stranger));
  EXPECT_FALSE(admits({}));
}

TEST_F(ServeAudience, BorrowedCapabilitiesDoNotCount) {
  if (geteuid() != 0) GTEST_SKIP() << "only root looks at capabilities";
  const auto admits_with = [&](const char* set, int user, const char* uid_map, int inode) {
    root.write("proc/9/status", fmt::format("Uid:\t54321\t{}\n{}\t4000000000\n", user, set));
    root.write("proc/9/uid_map", uid_map);
    root.write("proc/9/fd/0", "");
    std::filesystem::remove(root / "proc/9/fd/3");
    std::filesystem::create_symlink(fmt::format("socket:[{}]", inode), root / "proc/9/fd/3");
    return admits(stranger);
  };
  const char* everyone = "0 0 4294967295";
  EXPECT_TRUE(admits_with("CapAmb:", 54321, everyone, 77));
  EXPECT_FALSE(admits_with("CapEff:", 54321, everyone, 77)) << "a program with file capabilities";
  EXPECT_FALSE(admits_with("CapAmb:", 0, everyone, 77)) << "another user's process";
  EXPECT_FALSE(admits_with("CapAmb:", 54321, "0 54321 1", 77)) << "a user namespace";
  EXPECT_FALSE(admits_with("CapAmb:", 54321, everyone, 78)) << "another of the user's processes";
}

}  // namespace
}  // namespace perftally::testing
