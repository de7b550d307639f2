// Keeps an HTTP server's clients within limits, which libevent 2.1 has no setting for.
#pragma once

#include <cstddef>
#include <list>
#include <memory>

struct bufferevent;
struct event;
struct event_base;
struct evhttp;
struct evhttp_connection;

namespace perftally::tool {

/// At a limit, the client that has gone longest without a request is dropped. Refusing the newest
/// would let stalled clients lock the others out. It must outlive its `evhttp`.
class Connections {
 public:
  Connections(event_base* base, std::size_t most_connections, std::size_t most_unsent_bytes);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  void watch(evhttp* http);
  /// Call before an answer of `size` bytes is sent.
  void make_room(evhttp_connection* connection, std::size_t size);

 private:
  struct Client {
    evhttp_connection* connection = nullptr;
    std::size_t answer_size = 0;  ///< Its last answer, which is held whole until all is sent.
  };

  bufferevent* accept();
  void adopt_newcomer();

  event_base* base_;
  std::size_t most_connections_;
  std::size_t most_unsent_bytes_;
  std::list<Client> clients_;  ///< The stalest first.
  /// libevent asks us for a connection's buffers before it makes the connection.
  bufferevent* newcomer_ = nullptr;
  std::unique_ptr<event, void (*)(event*)> adoption_;
};

}  // namespace perftally::tool
