// Headless Chromium, driven over its DevTools pipe with real mouse and keyboard events.
#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "support/files.hpp"
#include "support/saved.hpp"

namespace perftally::testing {

class Browser {
 public:
  explicit Browser(const std::string& page) {
    start();
    const json target = call("Target.createTarget", {{"url", "about:blank"}})["targetId"];
    session_ =
        call("Target.attachToTarget", {{"targetId", target}, {"flatten", true}})["sessionId"];
    for (const char* domain : {"Page", "Runtime", "Log", "Network"})
      call(std::string{domain} + ".enable");
    call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
    call("Page.navigate", {{"url", "file://" + page}});
    evaluate("document.readyState == 'complete' || new Promise(done => onload = () => done())");
  }

  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;

  /// It ends when its pipe closes.
  ~Browser() {
    std::fclose(pipe_);
    waitpid(pid_, nullptr, 0);
  }

  json call(const std::string& method, const json& parameters = json::object()) {
    json request{{"id", ++calls_}, {"method", method}, {"params", parameters}};
    if (!session_.empty()) request["sessionId"] = session_;
    const std::string text = request.dump();
    send(fileno(pipe_), text.c_str(), text.size() + 1, MSG_NOSIGNAL);
    for (;;) {
      const json message = receive();
      const std::string event = message.value("method", "");
      if (event == "Runtime.exceptionThrown" ||
          (event == "Log.entryAdded" && message["params"]["entry"]["level"] == "error"))
        complaints.push_back(message.dump());
      if (event == "Network.requestWillBeSent") ++requests;
      if (event == "Page.javascriptDialogOpening" || message.contains("error"))
        throw std::runtime_error{message.dump()};
      if (message.value("id", 0) == calls_) return message["result"];
    }
  }

  /// After the page has drawn whatever was due.
  json evaluate(const std::string& script) {
    const std::string frame = "await new Promise(requestAnimationFrame);";
    const json answer =
        call("Runtime.evaluate",
             {{"expression", "(async () => {" + frame + frame + "return " + script + "})()"},
              {"awaitPromise", true},
              {"returnByValue", true}});
    if (answer.contains("exceptionDetails")) throw std::runtime_error{answer.dump()};
    return answer["result"].value("value", json{});
  }

  /// Of the first element that matches and is not hidden.
  static std::string shown(const std::string& selector) {
    return "[...document.querySelectorAll(`" + selector + "`)].find(one => one.offsetParent)";
  }

  std::string text(const std::string& selector) { return evaluate(shown(selector) + ".innerText"); }

  /// `across` is a share of the element's width, and `down` is in pixels.
  void click(const std::string& selector, double across = 0.5, double down = 8) {
    const json box = evaluate(shown(selector) + ".getBoundingClientRect().toJSON()");
    json event{{"x", box["x"].get<double>() + across * box["width"].get<double>()},
               {"y", box["y"].get<double>() + down},
               {"button", "left"},
               {"clickCount", 1}};
    for (const char* type : {"mousePressed", "mouseReleased"}) {
      event["type"] = type;
      call("Input.dispatchMouseEvent", event);
    }
  }

  /// A character, or a key's name.
  void press(const std::string& key) {
    call("Input.dispatchKeyEvent",
         {{"type", "keyDown"}, {"key", key}, {"text", key.size() == 1 ? key : ""}});
    call("Input.dispatchKeyEvent", {{"type", "keyUp"}, {"key", key}});
  }

  void type(const std::string& keys) {
    for (const char key : keys) press({key});
  }

  std::vector<std::string> complaints;  ///< Exceptions, and what the policy refused.
  int requests = 0;

 private:
  void start() {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      throw std::runtime_error{"cannot make a socket pair"};
    const std::string command =
        "cd '" + home_.path() + "' && HOME=$PWD exec chromium --headless --disable-gpu " +
        "--disable-quic --no-first-run --disable-background-networking --disable-sync " +
        "--disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' " +
        "--window-size=1200,1000 --user-data-dir=profile --remote-debugging-pipe " +
        (geteuid() == 0 ? "--no-sandbox " : "") + "3<&0 4>&0 </dev/null >log 2>&1";
    pid_ = fork();
    if (pid_ == 0) {
      dup2(ends[1], STDIN_FILENO);
      execlp("sh", "sh", "-c", command.c_str(), nullptr);
      _exit(127);
    }
    close(ends[1]);
    pipe_ = fdopen(ends[0], "r");
  }

  json receive() {
    std::string text;
    for (int byte = 0; (byte = std::fgetc(pipe_)) != 0; text += static_cast<char>(byte)) {
      if (byte == EOF) throw std::runtime_error{"Chromium ended: " + home_.read("log")};
    }
    return json::parse(text);
  }

  TempDir home_;
  pid_t pid_ = -1;
  std::FILE* pipe_ = nullptr;
  std::string session_;
  int calls_ = 0;
};

}  // namespace perftally::testing
