#include "model/job.hpp"
#include "model/sample.hpp"

#include <gtest/gtest.h>

namespace rocetop::test {
namespace {

Owner pod(std::string_view pod_namespace, std::string_view name) {
    Owner owner;
    owner.pod = decltype(owner.pod)(name);
    owner.pod_namespace = decltype(owner.pod_namespace)(pod_namespace);
    return owner;
}

TEST(JobName, IsTheSameForEveryRankOfAWorkload) {
    EXPECT_EQ(job_name_of(pod("ml", "train-worker-12")), "ml/train-worker");
    EXPECT_EQ(job_name_of(pod("ml", "train-x7k2p")), "ml/train");
    EXPECT_EQ(job_name_of(pod("ml", "solo")), "ml/solo");
}

TEST(JobName, KeepsTheNumbersThatTellJobsApart) {
    EXPECT_EQ(job_name_of(pod("ml", "sweep-2-x7k2p")), "ml/sweep-2");
    EXPECT_EQ(job_name_of(pod("ml", "sweep-2-0")), "ml/sweep-2");
}

TEST(JobName, IsNotMadeFromAUid) {
    EXPECT_EQ(job_name_of(pod("", "1b4e28ba-2fa1-11d2-883f-0016d3cca427")), "");
}

TEST(LongPodNames, StayApartAndCanBeAskedFor) {
    const std::string pod_namespace(63, 'n');
    const std::string name = std::string(61, 'p') + "-1";
    Session session;
    session.src_owner = pod(pod_namespace, name);
    EXPECT_EQ(sample_of(session, Scope::whole).workload.text(), pod_namespace + '/' + name);

    const std::string longer = name + "-launcher";
    EXPECT_TRUE(OwnerFilter{.pod = longer}.admits(pod("ml", longer)));
    EXPECT_FALSE(OwnerFilter{.pod = "train-1"}.admits(pod("ml", "train-10")));
}

} // namespace
} // namespace rocetop::test
