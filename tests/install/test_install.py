"""Uses weir from outside the checkout, in each way that the manual offers."""

import os
import shutil

import harness
import pytest
from harness import ROOT, run

PROJECT = """
cmake_minimum_required(VERSION 3.28)
project(outside C CXX)
set(CMAKE_CXX_STANDARD 20)
{find}
add_executable(app app.cpp)
target_link_libraries(app {target})
"""
PRODUCER = (ROOT / "examples/produce.cpp").read_text()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", harness.BUILD, "--prefix", path)
    return path


def build(directory, find, target, source, *settings):
    (directory / "CMakeLists.txt").write_text(PROJECT.format(find=find, target=target))
    (directory / "app.cpp").write_text(source)
    run("cmake", "-S", directory, "-B", directory / "out", "-G", "Ninja", *settings)
    run("cmake", "--build", directory / "out", "--parallel", os.cpu_count(), timeout=900)
    return directory / "out/app"


def check_it_produces(app, url):
    harness.weir("stream", "create", "orders", "--endpoint", url)
    assert run(app, env=os.environ | {"AWS_ENDPOINT_URL": url}).stdout == "1000 orders stored\n"


def without(*packages):
    return [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in packages]


def test_the_client_by_find_package_needs_nothing_of_the_server_or_the_command(prefix, tmp_path, serve):
    # With every public header, to show that they need only C++20.
    headers = "".join(f"#include <weir/{path.name}>\n" for path in (prefix / "include/weir").iterdir())
    settings = [f"-Dweir_ROOT={prefix}", *without("PkgConfig", "CLI11")]
    app = build(tmp_path, "find_package(weir 0.1 REQUIRED)", "weir::weir", headers + PRODUCER, *settings)
    check_it_produces(app, serve)
    assert "nghttp2" not in run("ldd", app).stdout


def test_aggregation_alone_needs_no_network_library(prefix, tmp_path):
    source = """#include <weir/aggregation.hpp>
    int main() {
      std::size_t packed = 0;
      weir::Aggregator aggregator{[&](const weir::Aggregate& aggregate) { packed += aggregate.records; }};
      aggregator.add({"data", "key"});
      aggregator.flush();
      return packed == 1 ? 0 : 1;
    }"""
    settings = [f"-Dweir_ROOT={prefix}", *without("aws-crt-cpp", "SQLite3")]
    app = build(tmp_path, "find_package(weir REQUIRED COMPONENTS codec)", "weir::codec", source, *settings)
    run(app)
    assert "aws" not in run("ldd", app).stdout


def test_the_local_server_by_find_package(prefix, tmp_path):
    source = """#include <cstdio>
    #include <weir/local_kinesis.hpp>
    int main() { std::puts(weir::LocalKinesis{}.endpoint().c_str()); }"""
    find = "find_package(weir REQUIRED COMPONENTS server)"
    app = build(tmp_path, find, "weir::server", source, f"-Dweir_ROOT={prefix}")
    assert run(app).stdout.startswith("http://127.0.0.1:")


def test_the_client_by_pkg_config(prefix, tmp_path, serve):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "weir", env=environment).stdout.split()
    run(os.environ["CXX"], "-std=c++20", ROOT / "examples/produce.cpp", "-o", tmp_path / "app", *flags)
    check_it_produces(tmp_path / "app", serve)


@pytest.mark.timeout(1000)
def test_the_client_by_fetch_content(tmp_path, serve):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
    find = f"""include(FetchContent)
    FetchContent_Declare(weir GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})
    FetchContent_MakeAvailable(weir)"""
    settings = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0", *without("PkgConfig", "CLI11")]
    check_it_produces(build(tmp_path, find, "weir::weir", PRODUCER, *settings), serve)


def test_the_command_never_looks_for_libraries_in_the_current_directory(tmp_path):
    (tmp_path / "libstdc++.so.6").write_text("not a library")
    harness.weir("--version", cwd=tmp_path)


def test_the_unpacked_archive_runs_the_demo_with_only_its_own_libraries(tmp_path):
    [archive] = harness.BUILD.glob("weir-linux-*.tar.gz")
    shutil.unpack_archive(archive, tmp_path, filter="tar")
    [command] = tmp_path.glob("*/bin/weir")
    libraries = run(shutil.which("ldd"), command, env={}).stdout
    assert "libaws-c-http" in libraries
    assert ".deps" not in libraries and "not found" not in libraries
    run(command, "demo", env={"AWS_EC2_METADATA_DISABLED": "true"}, cwd=tmp_path)
