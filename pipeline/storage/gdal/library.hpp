#pragma once

#include <cpl_conv.h>
#include <cpl_string.h>
#include <cpl_vsi.h>
#include <cpl_vsi_error.h>
#include <gdal.h>
#include <gdal_alg.h>
#include <ogr_api.h>
#include <ogr_srs_api.h>

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// GDAL's C API, which is the same in every GDAL 3. The library is loaded when a job first needs it,
// so other jobs do not wait for it, and run where it is not installed.
namespace millrace::storage::gdal {

// clang-format off
#define MILLRACE_GDAL_FUNCTIONS(APPLY) \
  APPLY(CPLFindFile) APPLY(CPLGetErrorHandlerUserData) APPLY(CPLGetThreadLocalConfigOption) \
  APPLY(CPLPopErrorHandler) APPLY(CPLPushErrorHandlerEx) APPLY(CPLSetThreadLocalConfigOption) \
  APPLY(CSLDestroy) APPLY(GDALAllRegister) APPLY(GDALClose) APPLY(GDALCreate) \
  APPLY(GDALCreateGenImgProjTransformer2) APPLY(GDALDataTypeUnion) APPLY(GDALDatasetGetLayer) \
  APPLY(GDALDatasetGetLayerCount) APPLY(GDALDatasetRasterIOEx) \
  APPLY(GDALDestroyGenImgProjTransformer) APPLY(GDALGenImgProjTransform) APPLY(GDALGetBlockSize) \
  APPLY(GDALGetCacheMax64) APPLY(GDALGetColorEntry) APPLY(GDALGetColorEntryCount) \
  APPLY(GDALGetDataTypeByName) APPLY(GDALGetDataTypeName) APPLY(GDALGetDatasetDriver) \
  APPLY(GDALGetDefaultRAT) APPLY(GDALGetDescription) APPLY(GDALGetDriverByName) \
  APPLY(GDALGetFileList) APPLY(GDALGetGCPCount) APPLY(GDALGetGCPSpatialRef) APPLY(GDALGetGCPs) \
  APPLY(GDALGetGeoTransform) APPLY(GDALGetMaskBand) APPLY(GDALGetMaskFlags) APPLY(GDALGetMetadata) \
  APPLY(GDALGetOverview) APPLY(GDALGetOverviewCount) APPLY(GDALGetRasterBand) \
  APPLY(GDALGetRasterBandXSize) APPLY(GDALGetRasterBandYSize) APPLY(GDALGetRasterCategoryNames) \
  APPLY(GDALGetRasterColorInterpretation) APPLY(GDALGetRasterColorTable) APPLY(GDALGetRasterCount) \
  APPLY(GDALGetRasterDataType) APPLY(GDALGetRasterNoDataValue) APPLY(GDALGetRasterOffset) \
  APPLY(GDALGetRasterScale) APPLY(GDALGetRasterUnitType) APPLY(GDALGetRasterXSize) \
  APPLY(GDALGetRasterYSize) APPLY(GDALGetSpatialRef) APPLY(GDALIdentifyDriverEx) APPLY(GDALOpenEx) \
  APPLY(GDALRATGetTableType) APPLY(GDALRasterIOEx) APPLY(GDALSetCacheMax64) APPLY(GDALSetGCPs2) \
  APPLY(GDALSetGeoTransform) APPLY(GDALSetMetadata) APPLY(GDALSetSpatialRef) \
  APPLY(GDALSuggestedWarpOutput2) APPLY(OGR_F_Destroy) APPLY(OGR_F_GetFieldAsString) \
  APPLY(OGR_F_GetFieldCount) APPLY(OGR_F_GetFieldDefnRef) APPLY(OGR_Fld_GetNameRef) \
  APPLY(OGR_F_GetFieldIndex) APPLY(OGR_F_GetGeometryRef) \
  APPLY(OGR_GT_Flatten) APPLY(OGR_G_DestroyGeometry) APPLY(OGR_G_GetGeometryCount) \
  APPLY(OGR_G_GetGeometryRef) APPLY(OGR_G_GetGeometryType) APPLY(OGR_G_GetLinearGeometry) \
  APPLY(OGR_G_GetPointCount) APPLY(OGR_G_GetX) APPLY(OGR_G_GetY) APPLY(OGR_L_GetNextFeature) \
  APPLY(OGR_L_GetSpatialRef) APPLY(OSRClone) APPLY(OSRExportToProj4) APPLY(OSRExportToWktEx) \
  APPLY(OSRGetPROJSearchPaths) APPLY(OSRGetTargetLinearUnits) APPLY(OSRImportFromProj4) \
  APPLY(OSRImportFromWkt) APPLY(OSRIsGeographic) APPLY(OSRIsProjected) APPLY(OSRIsSameEx) \
  APPLY(OSRIsVertical) APPLY(OSRNewSpatialReference) APPLY(OSRRelease) \
  APPLY(OSRSetAxisMappingStrategy) APPLY(OSRSetFromUserInput) APPLY(VSIFCloseL) \
  APPLY(VSIFileFromMemBuffer) APPLY(VSIFree) APPLY(VSIGetMemFileBuffer) APPLY(VSIUnlink) \
  APPLY(CPLGetConfigOption) APPLY(VSICurlPartialClearCache) APPLY(VSIErrorReset) \
  APPLY(VSIFOpenExL) APPLY(VSIFReadMultiRangeL) APPLY(VSIGetFileMetadata) \
  APPLY(VSIGetLastErrorMsg) APPLY(VSIStatExL) APPLY(VSIFSeekL) APPLY(VSIFWriteL) \
  APPLY(VSIGetLastErrorNo) APPLY(VSIFOpenEx2L) APPLY(VSIInstallPluginHandler) \
  APPLY(VSIAllocFilesystemPluginCallbacksStruct) APPLY(VSIFreeFilesystemPluginCallbacksStruct)
// clang-format on

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is being declared.
#define MILLRACE_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;
  MILLRACE_GDAL_FUNCTIONS(MILLRACE_DECLARE_FUNCTION)
#undef MILLRACE_DECLARE_FUNCTION
};

/// Loads GDAL if need be, and says whether it is there with the database of PROJ.
bool is_installed();

/// Throws ErrorKind::file, with a message that begins with `purpose`, if GDAL is not installed.
void require(std::string_view purpose);

/// The caller must know that GDAL is installed.
const Functions& api();

/// One of GDAL's messages on one line, with no URL's credentials or query in it.
std::string shown_message(std::string_view message);

/// Keeps what GDAL reports on this thread off the standard error, and records the first failure.
class ErrorTrap {
 public:
  ErrorTrap();
  ErrorTrap(const ErrorTrap&) = delete;
  ErrorTrap& operator=(const ErrorTrap&) = delete;
  ~ErrorTrap();

  bool has_failed() const { return failure_.has_value(); }
  /// The failure, as shown_message() gives it.
  std::string message() const;

 private:
  std::optional<std::string> failure_;
};

/// Sets one of GDAL's configuration options for this thread, while the object lives.
class ThreadOption {
 public:
  ThreadOption(const char* name, const char* value);
  ThreadOption(const ThreadOption&) = delete;
  ThreadOption& operator=(const ThreadOption&) = delete;
  ~ThreadOption();

 private:
  const char* name_;
  std::optional<std::string> earlier_;
};

/// Makes this thread's requests give up on a silent server, and repeat after a status such as 503,
/// while the object lives. The user's own settings take precedence.
class NetworkDefaults {
 public:
  NetworkDefaults();

 private:
  std::list<ThreadOption> options_;
};

/// The strings of a list that ends with a null pointer. The list itself may be null.
std::vector<std::string> strings_of(CSLConstList list);

/// Such a list of `strings`, which must outlive it.
std::vector<const char*> list_of(const std::vector<std::string>& strings);

}  // namespace millrace::storage::gdal
