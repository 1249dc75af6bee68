// The recordings, kept in the browser's database until they are removed.

const settled = request => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

const STORES = ["recordings", "labels"];
const opening = indexedDB.open("wfst-asr", 2);
opening.onupgradeneeded = ({oldVersion}) => STORES.slice(oldVersion).forEach(name => opening.result.createObjectStore(name, {keyPath: "id"}));
const database = settled(opening);

async function inStore(name, action) {
  const transaction = (await database).transaction(name, "readwrite");
  const request = action(transaction.objectStore(name));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

export async function shelved() {
  const [recordings, labels] = await Promise.all(STORES.map(name => inStore(name, store => store.getAll())));
  return recordings.map(one => ({...one, ...labels.find(({id}) => id === one.id)}));
}

const tabs = new BroadcastChannel("wfst-asr shelf");
const told = id => () => tabs.postMessage(id);

/** When another tab changes a recording, `listener` gets its id, and what is now stored unless it was removed. */
export function onShelfChanged(listener) {
  tabs.onmessage = async ({data: id}) => {
    const [recording, label] = await Promise.all(STORES.map(name => inStore(name, store => store.get(id))));
    listener(id, recording && {...recording, ...label});
  };
}

export const shelve = ({id, name, samples, said}) => inStore("recordings", store => store.put({id, name, samples, said})).then(told(id));
/** Apart from the samples, which can take seconds to write. */
export const shelveLabel = ({id, said, isCancelled}) => inStore("labels", store => store.put({id, said, isCancelled})).then(told(id));
export const unshelve = ({id}) => Promise.all(STORES.map(name => inStore(name, store => store.delete(id)))).then(told(id));
