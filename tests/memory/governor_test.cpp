#include "memory/governor.hpp"

#include <future>
#include <optional>

#include "millrace/error.hpp"
#include "tests/support/catch.hpp"

namespace millrace::memory {

TEST_CASE("the ledger follows leases as they move and end") {
  Ledger ledger;
  {
    Lease first = ledger.lease(Pool::device, 60, "slots", 100);
    const Lease moved = std::move(first);
    ledger.lease(Pool::device, 40, "scratch", 100).reset();
    const Lease host = ledger.lease(Pool::host, 7, "readers", 100);
    CHECK(ledger.live() == Bytes{60, 7});
  }
  CHECK(ledger.live() == Bytes{});
  CHECK(ledger.peak() == Bytes{100, 7});
  CHECK(ledger.largest() == Bytes{60, 7});
}

TEST_CASE("a lease past its grant is refused, and the error names who holds the rest") {
  Governor governor;
  Ledger ledger;
  const Grant grant(governor, {0, 100}, {0, 1000}, ledger, {});
  const HostBuffer<double> tables(grant, 64, "tables");
  CHECK(tables.values().size() == 8);
  CHECK_THROWS_WITH(grant.lease(Pool::host, 37, "readers"), ContainsSubstring("tables holds 64"));
  CHECK(ledger.peak().host == 64);
}

TEST_CASE("a grant that does not fit beside another waits until that ends") {
  Governor governor;
  Ledger ledger;
  constexpr Bytes capacity{100, 100};
  std::optional<Grant> first(std::in_place, governor, Bytes{70, 10}, capacity, ledger,
                             std::stop_token());
  {
    const Grant beside(governor, {30, 10}, capacity, ledger, {});
    CHECK(governor.granted() == Bytes{100, 20});
  }

  std::stop_source stop;
  std::future<Bytes> granted_with_second = std::async(std::launch::async, [&] {
    const Grant second(governor, {31, 10}, capacity, ledger, stop.get_token());
    return governor.granted();
  });
  REQUIRE(granted_with_second.wait_for(std::chrono::milliseconds(50)) ==
          std::future_status::timeout);

  SECTION("then it is served") {
    first.reset();
    CHECK(granted_with_second.get() == Bytes{31, 10});
    CHECK(governor.granted() == Bytes{});
  }
  SECTION("or it is cancelled") {
    stop.request_stop();
    CHECK_THROWS_AS(granted_with_second.get(), Error);
    CHECK(governor.granted() == Bytes{70, 10});
  }
}

TEST_CASE("each device has a budget of its own") {
  Governor governor;
  Ledger ledger;
  const Grant first(governor, {100, 0}, {100, 100}, ledger, {}, false, 0);
  const Grant second(governor, {90, 0}, {100, 100}, ledger, {}, false, 1);
  const Lease lease = first.lease(Pool::device, 100, "slots");
  CHECK_THROWS(second.lease(Pool::device, 91, "slots"));
  CHECK(second.lease(Pool::device, 90, "slots") != nullptr);
  CHECK(ledger.peak() == Bytes{190, 0});
  CHECK(governor.granted_on(1) == 90);
}

TEST_CASE("a short run waits for no long one, whether that runs or waits") {
  constexpr Bytes capacity{100, 100};
  Governor governor({25, 25});
  Ledger ledger;
  std::optional<Grant> long_run(std::in_place, governor, Bytes{70, 0}, capacity, ledger,
                                std::stop_token());
  // The first would fit in the capacity, and the second needs the reserve too.
  const Bytes wanted = GENERATE(Bytes{10, 0}, Bytes{90, 0});
  std::future<Bytes> granted_with_second = std::async(std::launch::async, [&] {
    const Grant second(governor, wanted, capacity, ledger, {});
    return governor.granted();
  });
  CHECK(granted_with_second.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  {
    const Grant short_run(governor, {25, 25}, capacity, ledger, {}, true);
    CHECK(governor.granted() == Bytes{95, 25});
  }
  long_run.reset();
  CHECK(granted_with_second.get() == wanted);
}

TEST_CASE("a short run that outgrows the reserve takes what long ones have left") {
  Governor governor({25, 25});
  Ledger ledger;
  const Grant long_run(governor, {10, 0}, {100, 100}, ledger, {});
  const Grant short_run(governor, {90, 0}, {100, 100}, ledger, {}, true);
  CHECK(governor.granted() == Bytes{100, 0});
}

TEST_CASE("a batch's governor counts its items together, in its parent too") {
  Governor engine;
  Ledger batch_ledger;
  Governor batch(engine, {50, 50}, batch_ledger);
  Ledger first_ledger;
  Ledger second_ledger;
  const Grant first(batch, {30, 0}, {100, 100}, first_ledger, {});
  const Grant second(batch, {20, 0}, {100, 100}, second_ledger, {});
  {
    const Lease one = first.lease(Pool::device, 30, "slots");
    const Lease other = second.lease(Pool::device, 15, "slots");
  }
  CHECK(engine.granted() == Bytes{50, 0});
  CHECK(batch_ledger.peak() == Bytes{45, 0});
  CHECK(batch_ledger.live() == Bytes{});
}

}  // namespace millrace::memory
