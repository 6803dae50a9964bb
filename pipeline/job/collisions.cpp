#include "job/collisions.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/metadata.hpp"
#include "core/zarr_store.hpp"
#include "job/file_search.hpp"
#include "job/paths.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

/// Refuses an output whose stale sidecar, which is removed when the output is published, is an
/// input. `inputs` maps FileIdentities::file_id() to each input's path.
void check_sidecars(const fs::path& path, const Output& output, FileIdentities& identities,
                    const std::unordered_map<std::string, const std::string*>& inputs) {
  for (const fs::path& name : {path, identities.link_target(path)}) {
    for (const char* ending : sidecar_endings) {
      const auto input = inputs.find(identities.file_id(name.native() + ending));
      if (input != inputs.end()) {
        refuse({output.place},
               "the input {} would be removed, as a sidecar of the output {}; choose another path",
               in_quotes(*input->second), in_quotes(path.string()));
      }
    }
  }
}

/// The path of every file that the items read.
std::vector<const std::string*> paths_read(const JobTemplate& job_template,
                                           const std::vector<Batch::Item>& items) {
  std::vector<const std::string*> paths;
  for (const Batch::Item& item : items) {
    for (std::size_t index = 0; index < job_template.inputs.size(); ++index) {
      paths.push_back(&item.input(index));
    }
    for (const std::string& file : item.collections | std::views::values | std::views::join) {
      paths.push_back(&file);
    }
  }
  for (const Stage& stage : job_template.job.stages) {
    for (const std::string& file : stage.files) {
      paths.push_back(&file);
    }
  }
  return paths;
}

/// Refuses a file that would go when an output store is replaced, and a file that would change an
/// input store. A store of labels may be written into an input.
void check_stores(const JobTemplate& job_template, const std::vector<Batch::Item>& items) {
  const auto has_store = [](const Batch::Item& item) {
    return has_zarr_name(item.first_input.path) ||
           std::ranges::any_of(item.other_inputs, has_zarr_name) ||
           std::ranges::any_of(item.outputs,
                               [](const auto& pieces) { return has_zarr_name(pieces.back()); });
  };
  if (items.size() > 1 && std::ranges::none_of(items, has_store)) {
    return;
  }
  FileIdentities identities;
  struct JobFile {
    fs::path path;
    bool is_written = false;
  };
  std::vector<JobFile> files;
  for (const std::string* input : paths_read(job_template, items)) {
    files.push_back({*input, false});
  }
  for (const Batch::Item& item : items) {
    for_each_written(job_template, item, [&](const fs::path& path, const auto&, const auto&) {
      files.push_back({path, true});
    });
  }
  std::unordered_map<std::string, const JobFile*> stores;
  for (const JobFile& file : files) {
    if (has_zarr_name(file.path) || (!file.is_written && zarr_document_in(file.path))) {
      stores[identities.file_id(file.path)] = &file;
    }
  }
  for (std::size_t index = 0; index < files.size() && !stores.empty(); ++index) {
    const auto& [path, is_written] = files[index];
    for (const std::string& id : identities.stores_around(path)) {
      if (const auto store = stores.find(id);
          store != stores.end() &&
          (store->second->is_written || (is_written && !has_zarr_name(path)))) {
        refuse({job_template.outputs.front().path.place},
               "{} lies inside the {} {}; choose another path", in_quotes(path.string()),
               store->second->is_written ? "output" : "input",
               in_quotes(store->second->path.string()));
      }
    }
  }
}

/// Refuses an output that is a folder, or that would replace a file that the job reads.
void check_inputs_kept(const JobTemplate& job_template, const std::vector<Batch::Item>& items,
                       const std::vector<fs::path>& lists, FileIdentities& identities) {
  std::vector<const std::string*> paths = paths_read(job_template, items);
  for (const fs::path& list : lists) {
    paths.push_back(&list.native());
  }
  std::unordered_map<std::string, const std::string*> inputs;
  bool reads_a_sidecar = false;
  for (const std::string* input : paths) {
    inputs.try_emplace(identities.file_id(*input), input);
    const std::string target = identities.link_target(*input);
    reads_a_sidecar |= std::ranges::any_of(sidecar_endings, [&](const char* ending) {
      return target.ends_with(ending) || input->ends_with(ending);
    });
  }
  for (const Batch::Item& item : items) {
    for_each_written(
        job_template, item, [&](const fs::path& path, const Output& output, const auto&) {
          const std::string shown = in_quotes(path.string());
          if (is_folder(path) && !has_zarr_name(path)) {
            refuse({output.place},
                   "{} is a folder; name a file, or end it with / to keep the input's name", shown);
          }
          if (const auto input = inputs.find(identities.file_id(path)); input != inputs.end()) {
            refuse({output.place},
                   "the output {} is the same file as the input {}; choose another path{}", shown,
                   in_quotes(*input->second),
                   input->second == &item.first_input.path || items.size() == 1
                       ? ""
                       : ", or remove it if it is an earlier output that has lost its record");
          }
          if (reads_a_sidecar) {
            check_sidecars(path, output, identities, inputs);
          }
        });
  }
}

/// Refuses an output that is the same file as another.
void check_outputs_differ(const JobTemplate& job_template, const std::vector<Batch::Item>& items,
                          FileIdentities& identities) {
  std::unordered_map<std::string, std::pair<const Batch::Item*, std::string>> outputs;
  for (const Batch::Item& item : items) {
    for_each_written(
        job_template, item, [&](const fs::path& path, const Output& output, const auto&) {
          const std::string shown = in_quotes(path.string());
          const auto [other, is_new] = outputs.try_emplace(identities.file_id(path), &item, path);
          const auto& [other_item, other_path] = other->second;
          if (other_item != &item) {
            refuse({output.place},
                   "the inputs {} and {} have the same output, {}; tell them apart with {{stem}}, "
                   "{{name}} or {{rel}}",
                   in_quotes(other_item->first_input.path), in_quotes(item.first_input.path),
                   shown);
          }
          if (!is_new) {
            refuse({output.place},
                   "the output {} is the same file as the output {}; choose another path{}", shown,
                   in_quotes(other_path),
                   output.has_placeholder("t") || output.has_placeholder("z")
                       ? ", with {page} if the input has several images"
                       : "");
          }
        });
  }
}

}  // namespace

void check_collisions(const JobTemplate& job_template, const std::vector<Batch::Item>& items,
                      const std::vector<fs::path>& lists) {
  FileIdentities identities;
  check_inputs_kept(job_template, items, lists, identities);
  check_outputs_differ(job_template, items, identities);
  check_stores(job_template, items);
}

}  // namespace millrace::job
