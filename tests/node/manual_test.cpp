#include <regex>

#include "node/scripts.hpp"

namespace allot::test {
namespace {

std::string manual_file(const std::string& name) { return build_dir() / "share" / name; }

words matches_in(const std::string& text, const char* pattern) {
  const std::regex wanted{pattern};
  return {std::sregex_token_iterator{text.begin(), text.end(), wanted, 1}, {}};
}

std::string help_of(words arguments) {
  arguments.insert(arguments.begin(), program());
  arguments.emplace_back("--help");
  return child_process{{arguments}}.finish().out;
}

/// What Tab offers after these words, in a folder with `some.toml` and `somewhere/`.
std::string bash_offers(const words& typed) {
  const scratch place;
  place.write("some.toml", "");
  std::filesystem::create_directory(place.folder() / "somewhere");
  words command{"bash", "-c",
                R"(. "$0"; COMP_WORDS=(allot "$@") COMP_CWORD=$#; _allot
                   printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs)",
                manual_file("bash-completion/completions/allot")};
  command.insert(command.end(), typed.begin(), typed.end());
  const reply answer = child_process{{.command = command, .folder = place.folder()}}.finish();
  return answer.out + answer.err;
}

}  // namespace

TEST_CASE("each command has a sound man page, with every flag of its help") {
  const auto page_of = [](const std::string& name) {
    const std::string file = manual_file("man/man1/" + name + ".1");
    return child_process{{{"groff", "-man", "-ww", "-Tascii", "-P-cbou", file}}}.finish();
  };
  const reply overview = page_of("allot");
  if (overview.code == 127) {
    WARN("Skipped: there is no groff");
    return;
  }
  CHECK(overview.err.empty());
  const words names = matches_in(help_of({}), "\n  ([a-z-]+)  +[A-Z]");
  REQUIRE(names.size() > 15);
  for (const std::string& name : names) {
    if (name.starts_with('-')) continue;
    CHECK(mentions(overview.out, "allot-" + name + "(1)"));
    const reply page = page_of("allot-" + name);
    CHECK(page.err.empty());
    const std::string offered = bash_offers({name, "--"});
    for (const std::string& flag : matches_in(help_of({name}), "\n  (?:-.,)?(--[a-z-]+)")) {
      CHECK(mentions(page.out, flag));
      CHECK(mentions(offered, flag));
    }
  }
}

TEST_CASE("bash completes commands, flags and their values") {
  CHECK(bash_offers({"subm"}) == "submit\n");
  CHECK(bash_offers({"submit", "--gpus", "2", "--resu"}) == "--resumable\n");
  CHECK(bash_offers({"submit", "--gpus", "some"}) == "\n");
  CHECK(bash_offers({"serve", "--config", "some"}) == "some.toml somewhere\n");
  CHECK(bash_offers({"serve", "--state", "=", "some"}) == "somewhere\n");
  CHECK(bash_offers({"submit", "--field", "a", "=", "b", "--", "printen"}) == "printenv\n");
  // The rest is the job's.
  CHECK(bash_offers({"run", "cat", "some."}) == "some.toml\n");
  CHECK(bash_offers({"run", "--", "cat", "--gp"}) == "\n");
}

TEST_CASE("zsh completes commands, flags and their values") {
  const scratch place;
  place.write("some.toml", "");
  // Each line is typed into an interactive shell, where Ctrl-G records it.
  place.write("setup", "fpath=('" + manual_file("zsh/site-functions") + R"(' $fpath)
autoload compinit; compinit -u -D
record() { print -r -- $BUFFER >> lines; BUFFER=; }
zle -N record; bindkey '^G' record
)");
  place.write("drive", R"(zmodload zsh/zpty; zpty shell zsh -f -i
zpty -w shell '. ./setup; echo ready$?'; zpty -r shell seen '*ready0*'
for line; do zpty -w -n shell $line$'\t\C-g'; done
zpty -w shell 'echo done$?'; zpty -r shell seen '*done[0-9]*'
)");
  const reply answer = child_process{
      {.command = {"zsh", "-f", "drive", "allot subm", "allot submit --gpus 2 --resu",
                   "allot serve --config some", "allot run --gpus 2 -- printen",
                   "allot run cat some"},
       .folder =
           place.folder()}}.finish();
  if (answer.code == 127) {
    WARN("Skipped: there is no zsh");
    return;
  }
  CHECK(place.read("lines") ==
        "allot submit \nallot submit --gpus 2 --resumable \nallot serve --config some.toml \n"
        "allot run --gpus 2 -- printenv \nallot run cat some.toml \n");
}

}  // namespace allot::test
