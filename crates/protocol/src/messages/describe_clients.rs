//! DescribeClients, which is Klamm's own. Only its console sends it, so it is not advertised.

use super::declare::*;

api!(19_276: DescribeClientsRequest -> DescribeClientsResponse, versions 0..=0, flexible from 1);

structures! {
    struct DescribeClientsRequest {}

    struct DescribeClientsResponse {
        error_code: i16,
        uses: Vec<VersionUse>,
    }
    /// The requests that one piece of software has made in one version of an API.
    struct VersionUse {
        software_name: StrBytes,
        software_version: StrBytes,
        api_key: i16,
        api_version: i16,
        requests: i64,
        /// These three are of the latest connection to begin such requests.
        client_id: StrBytes,
        client_host: StrBytes,
        connected_at_ms: i64,
    }
}
